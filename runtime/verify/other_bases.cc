#include "ferry/runtime/verify/other_bases.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/aten/spectrum.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/runtime/verify/inputs.h"
#include "ferry/runtime/verify/rounding.h"

namespace ferry::verify {
namespace {

using Phases = std::vector<std::complex<double>>;

absl::StatusOr<HostTensor> Eagerly(std::string_view op,
                                   const std::vector<Arg>& args) {
  eval::Effects effects;
  FERRY_ASSIGN_OR_RETURN(const Arg result, eval::Apply(op, args, {}, effects));
  return *result.tensor();
}

absl::StatusOr<HostTensor> FromNumbers(DType dtype, Dims shape,
                                       const Phases& numbers) {
  std::vector<double> parts;
  for (const std::complex<double>& number : numbers) {
    parts.push_back(number.real());
    if (IsComplex(dtype)) parts.push_back(number.imag());
  }
  if (!IsComplex(dtype)) return HostTensor::FromDoubles(dtype, shape, parts);
  shape.push_back(2);
  return Eagerly("view_as_complex",
                 {HostTensor::FromDoubles(ops::PartType(dtype), shape, parts)});
}

Phases DrawPhases(int64_t count, DType dtype, std::mt19937_64& bits) {
  Phases phases(count);
  for (std::complex<double>& phase : phases) {
    const double turn = Uniform(bits);
    phase = IsComplex(dtype) ? std::polar(1.0, 2 * std::numbers::pi * turn)
                             : (turn < 0.5 ? 1.0 : -1.0);
  }
  return phases;
}

// Multiplies the first `paired` columns of each matrix by their phases, and
// mixes the others by a random reflection.
absl::StatusOr<HostTensor> Rebased(const HostTensor& vectors, int64_t paired,
                                   const Phases& phases,
                                   std::mt19937_64& bits) {
  Dims shape = vectors.shape();
  const int64_t count = shape.back();
  shape.end()[-2] = count;
  Phases change(eval::Count(shape));
  for (int64_t matrix = 0; matrix * count * count < std::ssize(change);
       ++matrix) {
    const Phases own = DrawPhases(count, vectors.dtype(), bits);
    std::vector<double> normal(count);
    double norm = 0;
    for (int64_t i = paired; i < count; ++i) {
      normal[i] = 0.5 + Uniform(bits);
      norm += normal[i] * normal[i];
    }
    for (int64_t i = 0; i < count; ++i) {
      const std::span row =
          std::span(change).subspan((matrix * count + i) * count);
      row[i] = i < paired ? phases[matrix * paired + i] : own[i];
      for (int64_t j = paired; j < count && count > paired + 1; ++j)
        row[j] -= 2 * normal[i] * normal[j] / norm * own[j];
    }
  }
  FERRY_ASSIGN_OR_RETURN(const HostTensor factor,
                         FromNumbers(vectors.dtype(), shape, change));
  return Eagerly("matmul", {vectors, factor});
}

// In double precision, and moved as far as its own rounding may have.
absl::StatusOr<HostTensor> Nudged(const HostTensor& matrices,
                                  std::mt19937_64& bits) {
  constexpr double kRoundings = 4, kOfLargest = 1e-12, kOfZero = 1e-30;
  const bool complex = IsComplex(matrices.dtype());
  const HostTensor parts = complex ? ops::PartsOf(matrices) : matrices;
  std::vector<double> values = parts.ToDoubles();
  double largest = kOfZero;
  for (const double value : values)
    largest =
        std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  for (double& value : values) {
    const double error =
        kRoundings * UnitRoundoff(parts.dtype()) * std::fabs(value);
    value += (error + kOfLargest * largest) * (2 * Uniform(bits) - 1);
  }
  HostTensor wide = HostTensor::FromDoubles(DType::kF64, parts.shape(), values);
  if (!complex) return wide;
  return Eagerly("view_as_complex", {wide});
}

Arg Copied(const Arg& arg) {
  return arg.MapLeaves([](const Arg& leaf) -> Arg {
    const HostTensor* x = leaf.tensor();
    return x == nullptr ? leaf : eval::CopyInOrder(*x, eval::MemoryOrder(*x));
  });
}

// Keeps the strides of `target`, which later views depend on.
absl::Status Overwrite(const HostTensor& target, const HostTensor& values) {
  return Eagerly("copy_", {target, values}).status();
}

}  // namespace

absl::StatusOr<Arg> OtherBases::Plain(const Node& node, const Call& call) {
  auto& [last_call, results] = last_[&node];
  if (results.is_none() || last_call.args != call.args ||
      last_call.keywords != call.keywords) {
    eval::Effects effects;
    FERRY_ASSIGN_OR_RETURN(
        results,
        eval::Apply(node.op, call.args, call.keywords, effects, node.location));
    last_call = call;
    for (Arg& arg : last_call.args) arg = Copied(arg);
    for (NamedArg& keyword : last_call.keywords)
      keyword.arg = Copied(keyword.arg);
  }
  return Copied(results);
}

absl::StatusOr<Arg> OtherBases::Run(const Node& node, std::span<const Arg> args,
                                    std::span<const NamedArg> keywords,
                                    Freedom freedom) {
  Call call = {{args.begin(), args.end()}, {keywords.begin(), keywords.end()}};
  FERRY_ASSIGN_OR_RETURN(Arg results, Plain(node, call));
  const ops::VectorResults places = ops::VectorResultsOf(node.op).value();
  const auto result = [&](size_t i) { return *results.items()[i].tensor(); };
  if (freedom == Freedom::kNone || result(places.left).rank() < 2)
    return results;
  std::vector<size_t> vectors = {places.left};
  if (places.right) vectors.push_back(*places.right);

  if (freedom == Freedom::kEqualValues) {
    const auto named = std::ranges::find_if(
        call.keywords, [](const NamedArg& each) { return each.arg.tensor(); });
    Arg& matrices = named == call.keywords.end() ? call.args[0] : named->arg;
    FERRY_ASSIGN_OR_RETURN(matrices, Nudged(*matrices.tensor(), bits_));
    eval::Effects effects;
    FERRY_ASSIGN_OR_RETURN(
        const Arg moved,
        eval::Apply(node.op, call.args, call.keywords, effects));
    for (const size_t i : vectors)
      FERRY_RETURN_IF_ERROR(Overwrite(result(i), *moved.items()[i].tensor()));
    return results;
  }

  const HostTensor values = result(places.values);
  const Phases phases =
      DrawPhases(values.numel(), result(places.left).dtype(), bits_);
  for (const size_t i : vectors) {
    const auto as_columns = [&](const HostTensor& x) {
      return Eagerly(
          i == places.right && places.right_is_adjoint ? "mH" : "alias", {x});
    };
    FERRY_ASSIGN_OR_RETURN(HostTensor changed, as_columns(result(i)));
    FERRY_ASSIGN_OR_RETURN(
        changed, Rebased(changed, values.shape().back(), phases, bits_));
    FERRY_ASSIGN_OR_RETURN(changed, as_columns(changed));
    FERRY_RETURN_IF_ERROR(Overwrite(result(i), changed));
  }
  return results;
}

}  // namespace ferry::verify
