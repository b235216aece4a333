#include "ferry/core/models/weights.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ir/type.h"
#include "ferry/core/trace/lazy_tensor.h"

namespace ferry::models {
namespace {

// Buffers that older versions of transformers saved, and that follow from the
// config.
constexpr std::string_view kDerivedBuffers[] = {".attention.bias",
                                                ".attn.bias",
                                                ".masked_bias",
                                                ".rotary_emb.inv_freq",
                                                "decoder.version",
                                                "encoder.version",
                                                "embeddings.position_ids",
                                                "embeddings.token_type_ids"};

// In pieces, so that two large tables do not stay in memory.
bool HoldSameElements(const HostTensor& a, const HostTensor& b) {
  if (a.IsSameView(b)) return true;
  if (a.dtype() != b.dtype() || a.shape() != b.shape() || a.numel() == 0 ||
      a.rank() == 0)
    return a == b;
  const int64_t rows = a.shape()[0],
                step = std::max<int64_t>((4 << 20) / (a.byte_size() / rows), 1);
  bool same = true;
  for (int64_t top = 0; same && top < rows; top += step) {
    const int64_t count = std::min(step, rows - top);
    const HostTensor ours = a.Slice(0, top, count),
                     theirs = b.Slice(0, top, count);
    same = ours == theirs;
    ours.bytes().Evict();
    theirs.bytes().Evict();
  }
  return same;
}

std::string FirstFew(std::span<const std::string> items,
                     std::string_view separator = ", ") {
  const size_t shown = std::min<size_t>(items.size(), 5);
  return absl::StrCat(
      absl::StrJoin(items.first(shown), separator),
      shown < items.size()
          ? absl::StrCat(separator, "and ", items.size() - shown, " more")
          : "");
}

}  // namespace

Weights::Weights(const TensorsByName& tensors,
                 std::vector<std::pair<std::string, std::string>> renamed,
                 std::optional<Packing> packing)
    : packing_(packing) {
  renamed.insert(renamed.end(), {{"LayerNorm.gamma", "LayerNorm.weight"},
                                 {"LayerNorm.beta", "LayerNorm.bias"}});
  for (const auto& [name, tensor] : tensors) {
    const std::string usual = absl::StrReplaceAll(name, renamed);
    // Of two spellings, the other one is then reported as unused.
    const bool is_taken = tensors.contains(usual) || stored_.contains(usual);
    stored_[is_taken ? name : usual] = {name, tensor};
  }
}

const HostTensor* Weights::TakeStored(const std::string& name,
                                      const Dims& shape, bool of_words) {
  const auto found = stored_.find(name);
  if (found == stored_.end()) {
    AddOnce(name, missing_);
    return nullptr;
  }
  Stored& stored = found->second;
  stored.used = true;
  const DType dtype = stored.tensor.dtype();
  if (stored.tensor.shape() != shape) {
    AddOnce(absl::StrCat(stored.name, " has the shape ",
                         ToString(ShapeOf(stored.tensor.shape())),
                         ", but the config implies ", ToString(ShapeOf(shape))),
            unfit_);
  } else if (of_words && dtype != DType::kI32) {
    AddOnce(absl::StrCat(stored.name, " is ", dtype, ", but must be i32"),
            unfit_);
  } else if (!of_words && (!IsFloat(dtype) || !IsArithmetic(dtype))) {
    AddOnce(absl::StrCat(stored.name, " is ", dtype,
                         ", but only weights of 16 bits or more in floating "
                         "point can be read"),
            unfit_);
  } else {
    return &stored.tensor;
  }
  return nullptr;
}

Tensor Weights::Parameter(const std::string& name, const HostTensor& stored) {
  auto traced = std::make_shared<trace::TracedValue>(
      trace::TracedValue{.name = name, .is_parameter = true});
  trace::AssignWidened(stored, *traced);
  return Tensor(std::move(traced));
}

Tensor Weights::Take(std::span<const std::string> names, const Dims& shape) {
  const auto first = std::ranges::find_if(
      names, [&](const std::string& name) { return Has(name); });
  const std::string& name = first != names.end() ? *first : names[0];
  if (TakeStored(name, shape) == nullptr) return {};
  Stored& own = stored_[name];
  for (const std::string& other : names) {
    if (!Has(other)) continue;
    Stored& twin = stored_[other];
    twin.used = true;
    if (!own.parameter.defined() && twin.parameter.defined() &&
        HoldSameElements(own.tensor, twin.tensor))
      own.parameter = twin.parameter;
  }
  if (!own.parameter.defined()) own.parameter = Parameter(name, own.tensor);
  return own.parameter;
}

Projection::Quantized Weights::TakePacked(const std::string& path, int64_t in,
                                          int64_t out) {
  const auto words = [&](const char* name, const Dims& shape) {
    return TakeStored(path + name, shape, /*of_words=*/true);
  };
  const HostTensor *codes = words(".qweight", packing_->CodesShape(in, out)),
                   *zeros = words(".qzeros", packing_->ZerosShape(in, out)),
                   *scales = TakeStored(path + ".scales",
                                        {packing_->Groups(in), out}),
                   *groups = packing_->reorders || Has(path + ".g_idx")
                                 ? words(".g_idx", {in})
                                 : nullptr;
  // AutoGPTQ once saved a bias of zeros for a layer that has none.
  if (const auto bias = stored_.find(path + ".bias"); bias != stored_.end()) {
    const HostTensor& numbers = bias->second.tensor;
    bias->second.used |= numbers.shape() == Dims{out} &&
                         IsArithmetic(numbers.dtype()) &&
                         numbers.ToDoubles() == std::vector<double>(out);
  }
  if (!ok()) return {};
  const absl::StatusOr<UnpackedLayer> layer =
      Unpack(*packing_, in, out, *codes, *zeros, groups);
  if (!layer.ok()) {
    unfit_.push_back(absl::StrCat(path, ": ", layer.status().message()));
    return {};
  }
  const auto integers = [&](const char* name, const HostTensor& tensor) {
    return Tensor(std::make_shared<trace::TracedValue>(trace::TracedValue{
        .example = tensor, .name = path + name, .is_parameter = true}));
  };
  return {
      .codes = integers(".qweight", layer->codes),
      .scales = Parameter(path + ".scales", scales->Permute({1, 0})),
      .zeros = integers(".qzeros", layer->zeros),
      .inputs = layer->inputs ? integers(".inputs", *layer->inputs) : Tensor(),
      .group = packing_->GroupSize(in),
      .padding = layer->codes.shape()[1] - in,
      .bits = packing_->bits};
}

absl::Status Weights::Check(std::span<const std::string> ignored) const {
  if (!missing_.empty())
    return Invalid("the checkpoint lacks ", FirstFew(missing_));
  if (!unfit_.empty()) return Invalid(FirstFew(unfit_, "\n  "));
  std::vector<std::string> unused;
  for (const auto& [name, stored] : stored_) {
    const std::string_view whole = name;
    if (!stored.used &&
        std::ranges::none_of(ignored,
                             [&](const std::string& start) {
                               return whole.starts_with(start);
                             }) &&
        std::ranges::none_of(kDerivedBuffers, [&](std::string_view end) {
          return whole.ends_with(end);
        }))
      unused.push_back(stored.name);
  }
  if (unused.empty()) return absl::OkStatus();
  return Invalid("nothing in the model uses ", FirstFew(unused),
                 "\n  So config.json may describe another model than the one "
                 "that was saved.");
}

Scope Scope::operator/(const std::string& name) const {
  Scope inner = *this;
  absl::StrAppend(&inner.path_, path_.empty() || name.empty() ? "" : ".", name);
  return inner;
}

Tensor Scope::Take(const std::string& name, const Dims& shape,
                   std::vector<std::string> tied) const {
  tied.insert(tied.begin(), (*this / name).path_);
  return weights_->Take(tied, shape);
}

nn::Child<Projection> Scope::Linear(int64_t in, int64_t out, bool bias,
                                    bool inputs_first) const {
  if (weights_->IsPacked(path_)) {
    Projection::Quantized packed = weights_->TakePacked(path_, in, out);
    return weights_->Add(
        path_,
        Projection(std::move(packed), bias ? Take("bias", {out}) : Tensor()));
  }
  Tensor weight;
  if (!inputs_first) {
    weight = Take("weight", {out, in});
  } else if (const HostTensor* stored =
                 weights_->TakeStored(path_ + ".weight", {in, out})) {
    weight = Weights::Parameter(path_ + ".weight", stored->Permute({1, 0}));
  }
  return Linear(weight, bias ? Take("bias", {out}) : Tensor());
}

nn::Child<Projection> Scope::Linear(const Tensor& weight,
                                    const Tensor& bias) const {
  return weights_->Add(path_, Projection(weight, bias));
}

}  // namespace ferry::models
