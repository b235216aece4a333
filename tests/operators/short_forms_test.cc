// Programs that must stay small. Each also runs in ONNX Runtime and in Ferry's
// own, on the inputs that a shorter form is most likely to get wrong.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/api/export.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/tests/operators/samples.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

struct ShortForm {
  std::string name;
  std::string parameters, body;     // The body ends in its return.
  std::string operators;            // Of the export, in order.
  std::vector<std::string> inputs;  // Elements that are left out are seeded.
};

std::vector<ShortForm> ShortForms() {
  const std::string image = "%x: f32[n=2,2,h=5,w=6]", rows = "%x: f32[n=2,4]";
  const std::vector<std::string> images = {"f32[2,2,5,6]", "f32[1,2,9,4]",
                                           "f32[3,2,2,3]"};
  const std::vector<std::string> odd_rows = {
      "f32[2,4]{1,3,3,2,0,0,0,0}",
      "f32[4,4]{1,nan,2,nan,inf,1,2,3,-inf,-inf,-inf,-inf,-inf,0,1,-inf}",
      "f32[0,4]{}"};
  const std::vector<std::string> odd_planes = {
      "f32[2,2,5,6]",
      "f32[2,2,2,2]{1,nan,3,2,-inf,-inf,-inf,-inf,inf,-inf,1,2,7,7,7,7}",
      "f32[0,2,2,2]{}"};
  return {
      {"stft",
       "%x: f32[n=2,t=20], %w: f32[8]",
       "%y = aten::stft(%x, 8, 3, None, %w, center=False, "
       "return_complex=False) return %y",
       "Unsqueeze STFT Transpose",
       {"f32[2,20], f32[8]", "f32[1,8], f32[8]", "f32[0,9]{}, f32[8]"}},
      {"stft_of_an_awkward_frame",
       "%x: f32[n=2,t=20]",
       "%y = aten::stft(%x, 6, 2, center=False, return_complex=False) return "
       "%y",
       "Unsqueeze Cast STFT Cast Transpose",
       {"f32[2,20]", "f32[3,7]"}},
      {"bicubic_by_a_factor", image,
       "%y = aten::upsample_bicubic2d(%x, None, False, [2.0, 0.5]) return %y",
       "Resize", images},
      {"bicubic_by_a_factor_that_keeps_one_pixel",
       image,
       "%y = aten::upsample_bicubic2d(%x, None, False, [1.5, 1.5]) return %y",
       "Resize",
       {"f32[2,2,5,6]", "f32[1,2,1,1]", "f32[1,2,1,3]"}},
      {"bicubic_to_a_size", image,
       "%y = aten::upsample_bicubic2d(%x, [4, 7], True, None) return %y",
       "Shape Gather Concat Resize", images},
      {"bilinear_by_a_fraction", image,
       "%y = aten::upsample_bilinear2d(%x, None, False, [0.75, 2.5]) return %y",
       "Resize", images},
      {"antialiased_bilinear", image,
       "%y = aten::_upsample_bilinear2d_aa(%x, [3, 4], False, None) return %y",
       "Shape Gather Concat Resize", images},
      {"nearest_by_a_half", image,
       "%y = aten::upsample_nearest2d(%x, None, [0.5, 0.5]) return %y",
       "Resize", images},
      {"global_max_pool", image,
       "%y, %i = aten::adaptive_max_pool2d(%x, [1, 1]) return %y",
       "ReduceMax ReduceL1 IsNaN Where", odd_planes},
      {"global_max_pool_of_a_volume", image,
       "%y, %i = aten::adaptive_max_pool3d(%x, [1, 1, 1]) return %y",
       "ReduceMax ReduceL1 IsNaN Where", odd_planes},
      {"even_adaptive_max_pool", rows,
       "%y, %i = aten::adaptive_max_pool1d(%x, [2]) return %y",
       "Reshape ReduceMax ReduceL1 IsNaN Where", odd_rows},
      {"unread_pool_indices", image,
       "%y, %i = aten::max_pool2d_with_indices(%x, [2, 2]) return %y",
       "MaxPool", images},
      {"unread_pool_indices_without_a_batch",
       rows,
       "%y, %i = aten::max_pool1d_with_indices(%x, [2]) return %y",
       "Unsqueeze MaxPool Squeeze",
       {"f32[3,4]"}},
      {"minimum", rows, "%y = aten::amin(%x, [1]) return %y",
       "ReduceMin ReduceL1 IsNaN Where", odd_rows},
      {"top_of_softmax",
       "%x: f32[4,4]",
       "%p = aten::softmax(%x, 1) %y, %i = aten::topk(%p, 2) return %y, %i",
       "Softmax TopK",
       {odd_rows[1], "f32[4,4]{1,3,3,2,0,0,0,0,5,4,3,2,1,1,2,1}"}},
      {"top_of_softmax_of_any_batch", rows,
       "%p = aten::softmax(%x, 1) %y, %i = aten::topk(%p, 2) return %y, %i",
       "Softmax Pad TopK Slice Slice", odd_rows},
      {"top_across_softmax",
       "%x: f32[4,4]",
       "%p = aten::softmax(%x, 0) %y, %i = aten::topk(%p, 2) return %y, %i",
       "Softmax IsNaN Where TopK GatherElements",
       {"f32[4,4]{1,nan,2,3,4,5,6,8,0,1,2,-3,7,7,1,1}"}},
      {"stable_sort_of_softmax",
       "%x: f32[4,4]",
       "%p = aten::softmax(%x, 1) %y, %i = aten::sort(%p, stable=True) return "
       "%i",
       "Softmax IsNaN Where TopK",
       {odd_rows[1]}},
      {"argmax_of_softmax", rows,
       "%p = aten::softmax(%x, 1) %i = aten::argmax(%p, 1) return %i",
       "Softmax IsNaN Where ArgMax", odd_rows},
      {"argmin_of_tanh", rows,
       "%p = aten::tanh(%x) %i = aten::argmin(%p, 1) return %i",
       "Tanh IsNaN Where ArgMin", odd_rows},
      {"maximum_of_whole_numbers",
       "%x: i32[n=2,3]",
       "%f = aten::to(%x, f32) %y, %i = aten::max(%f, 1) return %y, %i",
       "Cast ReduceMax ArgMax",
       {"i32[2,3]{1,5,5,-2,-2147483648,-1}"}},
      {"arithmetic_on_sorting_indices",
       "%x: i64[4]",
       "%i = aten::argsort(%x) %h = aten::floor_divide(%i, 2) %far = "
       "aten::ge(%i, 4) %y = aten::masked_fill(%h, %far, 9) return %y",
       "TopK Div",
       {"i64[4]{3,-1,7,3}"}},
      {"limited_distances",
       "%x: i64[4]",
       "%i = aten::argsort(%x) %d = aten::sub(%i, 2) %a = aten::abs(%d) %y = "
       "aten::clamp(%a, 0, 1) return %y",
       "TopK Sub Abs Min",
       {"i64[4]{3,-1,7,3}"}},
      {"indices_that_wrap_around",
       "%x: i64[4]",
       "%i = aten::argsort(%x) %b = aten::to(%i, i8) %m = aten::mul(%b, 100) "
       "%y = aten::lt(%m, 0) return %y",
       "TopK Cast Cast Mul Cast Cast Less",
       {"i64[4]{3,-1,7,3}"}},
      {"positions_from_a_buffer",
       "%x: f32[n=2,t=3], %table: f32[4]",
       "%all = constant(i64[1,4]{0,1,2,3}) %some = aten::slice(%all, 1, 0, t) "
       "%each = aten::expand(%some, [n, t]) %p = aten::index(%table, [%each]) "
       "%y = aten::add(%x, %p) return %y",
       "Shape Gather Range Unsqueeze Gather Add",
       {"f32[2,3], f32[4]", "f32[3,4], f32[4]", "f32[0,1]{}, f32[4]"}},
      {"linear_of_flattened_rows",
       "%x: f32[n=2,t=3,4], %w: f32[4,2], %b: f32[2]",
       "%f = aten::view(%x, [-1, 4]) %p = aten::addmm(%b, %f, %w) %y = "
       "aten::view(%p, [n, t, 2]) return %y",
       "MatMul Add",
       {"f32[2,3,4], f32[4,2], f32[2]", "f32[2,0,4]{}, f32[4,2], f32[2]"}},
      {"product_of_flattened_batches",
       "%a: f32[n=2,2,3,4], %b: f32[n,2,4,3]",
       "%f = aten::view(%a, [-1, 3, 4]) %g = aten::view(%b, [-1, 4, 3]) %p = "
       "aten::bmm(%f, %g) %y = aten::view(%p, [n, 2, 3, 3]) return %y",
       "MatMul",
       {"f32[3,2,3,4], f32[3,2,4,3]", "f32[0,2,3,4]{}, f32[0,2,4,3]{}"}},
      {"pixel_shuffle",
       "%x: f32[n=2,8,h=2,w=3]",
       "%y = aten::pixel_shuffle(%x, 2) return %y",
       "DepthToSpace",
       {"f32[2,8,2,3]", "f32[0,8,1,2]{}", "f32[1,8,0,2]{}"}},
      {"sizes_of_groups",
       "%x: f32[n=5,2], %w: f32[3,2,2], %ends: i64[3]",
       "%y = aten::_grouped_mm(%x, %w, %ends) return %y",
       "Shape Gather Concat Slice Slice Sub Gather ReduceSum Sub Concat Split "
       "Gather MatMul Gather MatMul Gather MatMul Shape Expand Concat",
       {"f32[5,2], f32[3,2,2], i64[3]{1,1,4}",
        "f32[2,2], f32[3,2,2], i64[3]{0,2,2}"}},
  };
}

class Short : public testing::TestWithParam<ShortForm> {};

TEST_P(Short, HasTheseNodesAndIsRight) {
  const ShortForm& form = GetParam();
  absl::StatusOr<Program> program = ParseProgram(
      absl::StrCat("graph(", form.parameters, ") {", form.body, "}"));
  ASSERT_TRUE(program.ok()) << program.status();
  absl::StatusOr<Exported> exported = Exported::Convert(
      *std::move(program),
      {.verification = {.onnxruntime_library =
                            runtime::PinnedOnnxRuntime().onnxruntime_library}});
  ASSERT_TRUE(exported.ok()) << exported.status();
  std::vector<std::string> operators;
  Walk(exported->onnx().program.graph, [&](const Node& node) {
    if (!node.Is(kConstantOp)) operators.emplace_back(node.op.text());
  });
  EXPECT_EQ(absl::StrJoin(operators, " "), form.operators);

  for (const std::string& text : form.inputs) {
    const std::vector<HostTensor> inputs =
        ParseTensors(Sample{form.name, text}.FullArguments()).value();
    const auto expected = eval::Evaluate(exported->source(), inputs);
    ASSERT_TRUE(expected.ok()) << text << ": " << expected.status();
    for (const char* device : {"cpu", "onnxruntime"}) {
      const auto actual = exported->Run(inputs, device);
      ASSERT_TRUE(actual.ok()) << text << ": " << actual.status();
      for (size_t i = 0; i < actual->size(); ++i) {
        EXPECT_TRUE(verify::Compare(expected->outputs[i], (*actual)[i],
                                    verify::Tolerance::For(DType::kF32),
                                    expected->fidelities[i])
                        .agrees())
            << "output " << i << " in " << device << " for " << text;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Forms, Short, testing::ValuesIn(ShortForms()),
                         [](const testing::TestParamInfo<ShortForm>& info) {
                           return info.param.name;
                         });

}  // namespace
}  // namespace ferry::operator_tests
