#include "ferry/core/trace/features.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/passes/dynamic_axes.h"

namespace ferry {
namespace {

Tensor ExampleOf(const Feature& feature, const Dims& shape,
                 std::mt19937_64& random) {
  std::vector<int64_t> draws(*CountElements(shape));
  if (feature.kind != Feature::Kind::kDense) {
    for (int64_t& id : draws)
      id = static_cast<int64_t>(random() % feature.size);
    return Ints(shape, draws);
  }
  std::vector<double> reals(draws.size());
  for (double& real : reals)
    real = static_cast<double>(random() % 2001) / 1000 - 1;
  return Floats(shape, reals);
}

}  // namespace

Feature Feature::Dense(std::string name, int64_t width) {
  return {Kind::kDense, std::move(name), width};
}

Feature Feature::Sparse(std::string name, int64_t vocabulary) {
  return {Kind::kSparse, std::move(name), vocabulary};
}

Feature Feature::Sequence(std::string name, int64_t vocabulary,
                          std::string length) {
  if (length.empty()) length = AsSizeName(name + "_length");
  return {Kind::kSequence, std::move(name), vocabulary, std::move(length)};
}

absl::StatusOr<FeatureInputs> InputsFor(const std::vector<Feature>& features,
                                        int64_t batch_size, int64_t length) {
  FeatureInputs inputs;
  std::mt19937_64 random;
  for (const Feature& feature : features) {
    const Feature& first =
        *std::ranges::find(features, feature.name, &Feature::name);
    if (std::tie(first.kind, first.size, first.length) !=
        std::tie(feature.kind, feature.size, feature.length)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "two different features are named '", feature.name, "'"));
    }
    if (&first != &feature) continue;

    Dims shape = {batch_size};
    std::vector<std::pair<int64_t, Dim>> axes = {{0, Dim("batch_size")}};
    if (feature.kind == Feature::Kind::kDense && feature.size > 1)
      shape.push_back(feature.size);
    if (feature.kind == Feature::Kind::kSequence) {
      shape.push_back(length);
      axes.emplace_back(1, Dim(feature.length));
    }
    if (feature.name.empty() || feature.size < 1 || !CountElements(shape)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the feature '", feature.name,
                       "' needs a name, a positive width or vocabulary, and "
                       "example sizes that are not negative"));
    }
    inputs.example.set(feature.name, ExampleOf(feature, shape, random));
    inputs.shapes.set(feature.name, Axes(std::move(axes)));
  }
  return inputs;
}

}  // namespace ferry
