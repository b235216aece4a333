// The evaluator on operands that are large enough for its pieces, bands and
// threads. In f64 it multiplies with plain loops, which are the witness here.

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "ferry/core/base/thread_pool.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/models.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

// `parameters` has $0 for the type.
HostTensor EvaluatedIn(DType dtype, const std::string& parameters,
                       const std::string& call) {
  const Program program =
      ParseProgram("graph(" + absl::Substitute(parameters, NameOf(dtype)) +
                   ") { %y = " + call + " return %y }")
          .value();
  std::vector<HostTensor> inputs;
  inputs.reserve(program.graph.params.size());
  for (const auto& input : program.graph.params) {
    inputs.push_back(runtime::Noise(DType::kF32, *StaticDims(input->shape()),
                                    std::ssize(inputs))
                         .Cast(dtype));
  }
  return eval::Evaluate(program, inputs).value().outputs[0];
}

void ExpectAsInDoubles(const std::string& parameters, const std::string& call) {
  SCOPED_TRACE(parameters + call);
  const HostTensor got = EvaluatedIn(DType::kF32, parameters, call);
  EXPECT_EQ(
      runtime::Difference(
          got, EvaluatedIn(DType::kF64, parameters, call).Cast(DType::kF32),
          1e-5, 2e-4),
      "");
  const ThreadPool::SideBySide fewer_threads;
  EXPECT_TRUE(EvaluatedIn(DType::kF32, parameters, call) == got);
}

TEST(LargeOperands, OfLinearLayers) {
  for (const int rows : {1, 2, 5, 7, 130}) {
    for (const int depth : {255, 259, 2101}) {
      ExpectAsInDoubles(
          absl::Substitute("%x: $$0[$0,$1], %w: $$0[43,$1], %b: $$0[43]", rows,
                           depth),
          "aten::linear(%x, %w, %b)");
    }
  }
}

TEST(LargeOperands, OfConvolutionsAndAttention) {
  ExpectAsInDoubles("%x: $0[3,20,9,9], %w: $0[300,10,3,3], %b: $0[300]",
                    "aten::conv2d(%x, %w, %b, [2,1], [1,1], [1,1], 2)");
  ExpectAsInDoubles("%x: $0[2,70,30,30], %w: $0[50,70,1,1], %b: $0[50]",
                    "aten::conv2d(%x, %w, %b)");
  const std::string heads =
      "%q: $0[2,3,37,16], %k: $0[2,3,45,16], %v: $0[2,3,45,8], ";
  for (const char* mask : {"%m: $0[37,45]", "%m: $0[2,1,1,45]"}) {
    ExpectAsInDoubles(heads + mask,
                      "aten::scaled_dot_product_attention(%q, %k, %v, %m)");
  }
}

TEST(LargeOperands, AreChangedInEveryPiece) {
  const std::string parameters = "%x: $0[7,3,1001], %b: $0[3,1]";
  const auto x = runtime::Noise(DType::kF32, {7, 3, 1001}, 0).ToDoubles(),
             b = runtime::Noise(DType::kF32, {3, 1}, 1).ToDoubles();
  const auto expect = [&](const std::string& call, const auto& formula) {
    std::vector<double> want(x.size());
    for (size_t i = 0; i < x.size(); ++i) want[i] = formula(i);
    EXPECT_EQ(
        runtime::Difference(
            EvaluatedIn(DType::kF64, parameters, call),
            HostTensor::FromDoubles(DType::kF64, {7, 3, 1001}, want), 1e-13, 0),
        "")
        << call;
  };
  expect("aten::mul(%x, %b)", [&](size_t i) { return x[i] * b[i / 1001 % 3]; });
  expect("aten::add(%x, %b)", [&](size_t i) { return x[i] + b[i / 1001 % 3]; });
  ExpectAsInDoubles("%x: $0[7,3,40], %b: $0[3,40]", "aten::add(%x, %b)");
  ExpectAsInDoubles("%x: $0[3,1], %b: $0[7,1,40]", "aten::add(%x, %b)");
  expect("aten::gelu(%x)",
         [&](size_t i) { return x[i] * std::erfc(-x[i] / std::sqrt(2)) / 2; });
  expect("aten::softmax(%x, 0)", [&](size_t i) {
    double total = 0;
    for (size_t j = i % 3003; j < x.size(); j += 3003) total += std::exp(x[j]);
    return std::exp(x[i]) / total;
  });
}

}  // namespace
}  // namespace ferry::operator_tests
