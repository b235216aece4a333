#include "ferry/runtime/verify/input_roles.h"

#include <algorithm>
#include <cmath>

#include "ferry/core/base/lists.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/ir/bindings.h"

namespace ferry::verify {
namespace {

// A value that mixes more inputs is no id.
constexpr size_t kMaxOrigins = 8;

Dims Distinct(Dims values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

// MXNet holds ids in floats.
bool HoldsWholeNumbers(const HostTensor& x) {
  if (!IsArithmetic(x.dtype()) || x.dtype() == DType::kBool) return false;
  return IsInteger(x.dtype()) ||
         std::ranges::all_of(x.ToDoubles(), [](double value) {
           return value == std::floor(value) && std::fabs(value) < 0x1p24;
         });
}

InputRole MaskOrData(const HostTensor& x) {
  if (x.rank() == 0 || x.numel() == 0 || !IsArithmetic(x.dtype())) return {};
  const std::vector<double> values = x.ToDoubles();
  const int64_t zeros = std::ranges::count(values, 0.0);
  const double lowest = std::ranges::min(values);
  const double other = lowest <= kHiding && IsFloat(x.dtype()) ? lowest : 1;
  if (zeros + std::ranges::count(values, other) != x.numel()) return {};
  // Fresh floats test a mask of zeros well enough.
  if (zeros == x.numel() && IsFloat(x.dtype())) return {};
  // PyTorch's masks hide with True, and those of transformers with 0.
  const bool keeps_zero = other != 1 || 2 * zeros > x.numel();
  return {.kind = InputRole::Kind::kMask,
          .kept = keeps_zero ? 0 : other,
          .hidden = keeps_zero ? other : 0};
}

}  // namespace

RoleFinder::RoleFinder(const Program& source,
                       std::span<const HostTensor> example)
    : source_(source),
      example_(example),
      values_(example.size()),
      roles_(example.size()) {
  for (size_t i = 0; i < example.size(); ++i) {
    const Value& input = *source.graph.params[i];
    if (IsSizeInput(source, input) || example[i].numel() == 0 ||
        !HoldsWholeNumbers(example[i]))
      continue;
    values_[i] = Distinct(example[i].ToInts());
    origins_[&input] = {i};
  }
}

void RoleFinder::SeePrimitive(const Node& primitive,
                              const eval::Invocation& call) {
  if (origins_.empty()) return;
  if (primitive.Is("ferry::take") || primitive.Is("ferry::gather") ||
      primitive.Is("ferry::scatter")) {
    AddLookup(call.tensor(), call.integer("axis"),
              call.tensor("index").ToInts());
  } else if (primitive.Is("ferry::quantized_embedding")) {
    AddLookup(call.tensor("codes"), 0, call.tensor("indices").ToInts());
  } else if (primitive.Is("ferry::gather_nd") ||
             primitive.Is("ferry::scatter_nd")) {
    const HostTensor& index = call.tensor("index");
    for (int64_t axis = 0; axis < index.shape().back(); ++axis) {
      AddLookup(call.tensor(), axis,
                index.Slice(index.rank() - 1, axis, 1).ToInts());
    }
  }
}

void RoleFinder::AddLookup(const HostTensor& table, int64_t axis,
                           Dims indices) {
  const int64_t length = table.shape()[axis];
  Expr size = length;
  // Unless it is a weight, a table as long as a dynamic axis is taken to follow
  // that axis.
  for (size_t i = 0; i < example_.size() && table.bytes().writable(); ++i) {
    const Shape& shape = source_.graph.params[i]->shape();
    for (size_t j = 0; j < shape.size() && size.is_constant(); ++j) {
      if (example_[i].shape()[j] == length) size = shape[j];
    }
  }
  if (!indices.empty())
    pending_.push_back({Distinct(std::move(indices)), size});
}

void RoleFinder::SeeNode(const Node& node,
                         std::span<const eval::Traced> results) {
  const std::vector<Lookup> lookups = std::exchange(pending_, {});
  if (node.op.find("size") != std::string::npos) return;
  // The first operand of a lookup is its table.
  bool is_table = !lookups.empty();
  std::vector<size_t> origins;
  node.ForEachOperand([&](const Value* operand) {
    const auto found = origins_.find(operand);
    if (std::exchange(is_table, false) || found == origins_.end()) return;
    for (const size_t input : found->second) AddOnce(input, origins);
  });
  for (const size_t input : origins) {
    for (const Lookup& lookup : lookups) Limit(input, lookup);
  }
  if (!lookups.empty() || origins.empty() || origins.size() > kMaxOrigins)
    return;
  for (size_t i = 0; i < results.size(); ++i) {
    const HostTensor* result = results[i].value.tensor();
    if (result == nullptr || result->dtype() != DType::kBool)
      origins_[node.output(i)] = origins;
  }
}

void RoleFinder::Limit(size_t input, const Lookup& lookup) {
  const Dims& values = values_[input];
  InputRole& role = roles_[input];
  if (std::ranges::includes(values, lookup.indices)) {
    AddOnce(lookup.size, role.limits);
  } else if (values.front() < 0 || values.back() > 1) {
    // The model computes its indices, perhaps with an offset. They stay valid
    // if the input keeps its distance from the largest one.
    const Expr limit = lookup.size + values.back() - lookup.indices.back();
    AddOnce(limit, role.limits);
    role.lowest = values.front();
  } else {
    return;  // Positions that are counted from a mask.
  }
  role.kind = InputRole::Kind::kIndex;
}

std::vector<InputRole> RoleFinder::Roles() const {
  std::vector<InputRole> roles = roles_;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i].kind == InputRole::Kind::kData)
      roles[i] = MaskOrData(example_[i]);
  }
  return roles;
}

}  // namespace ferry::verify
