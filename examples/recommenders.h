#ifndef FERRY_EXAMPLES_RECOMMENDERS_H_
#define FERRY_EXAMPLES_RECOMMENDERS_H_

// Two recommenders whose inputs come from feature specs.

#include <vector>

#include "ferry/ferry.h"

namespace ferry::examples {

inline constexpr int64_t kEmbedding = 8;

// Deep Interest Network: the user's history is weighted by its bearing on the
// candidate item. The id 0 pads a history.
struct DeepInterestNetwork : nn::Module {
  static std::vector<Feature> Features() {
    return {Feature::Sparse("user_id", 100), Feature::Sparse("item_id", 500),
            Feature::Sequence("history", 500), Feature::Dense("price")};
  }

  nn::Child<nn::Embedding> users = Add("users", nn::Embedding(100, kEmbedding));
  nn::Child<nn::Embedding> items =
      Add("items", nn::Embedding(500, kEmbedding, 0));
  nn::Child<nn::Sequential> relevance =
      Add("relevance", nn::Sequential(nn::Linear(4 * kEmbedding, 16),
                                      nn::PReLU(), nn::Linear(16, 1)));
  nn::Child<nn::Sequential> head =
      Add("head",
          nn::Sequential(nn::Linear(3 * kEmbedding + 1, 16), nn::BatchNorm(16),
                         nn::PReLU(), nn::Linear(16, 1), nn::Sigmoid()));

  Tensor forward(const Dict& x) const {
    const Tensor item = items(x["item_id"]), seen = items(x["history"]);
    const Tensor target = item.unsqueeze(1).expand_as(seen);
    const Tensor weights =
        relevance(Cat({target, seen, target - seen, target * seen}, -1))
            .masked_fill(x["history"].eq(0).unsqueeze(-1), 0);
    const Tensor interest = (weights * seen).sum(1);
    return head(Cat({users(x["user_id"]), item, interest,
                     x["price"].unsqueeze(1)},
                    1))
        .squeeze(1);
  }
};

// Embeds ids, pools sequences, and projects all of it to a unit vector.
class Tower : public nn::Module {
 public:
  explicit Tower(std::vector<Feature> features)
      : features_(std::move(features)) {
    nn::ModuleDict<nn::Embedding> tables;
    int64_t width = 0;
    for (const Feature& feature : features_) {
      const bool dense = feature.kind == Feature::Kind::kDense;
      if (!dense)
        tables.insert(feature.name, nn::Embedding(feature.size, kEmbedding));
      width += dense ? feature.size : kEmbedding;
    }
    tables_ = Add("tables", std::move(tables));
    mlp_ = Add("mlp", nn::Sequential(nn::Linear(width, 16), nn::ReLU(),
                                     nn::Linear(16, 4)));
  }

  Tensor forward(const Dict& x) const {
    Tensors parts;
    for (const Feature& feature : features_) {
      Tensor part = x[feature.name];
      if (feature.kind != Feature::Kind::kDense)
        part = tables_(feature.name, part);
      if (feature.kind == Feature::Kind::kSequence) part = part.mean(1);
      parts.push_back(part.dim() == 1 ? part.unsqueeze(1) : part);
    }
    return Normalize(mlp_(Cat(parts, 1)));
  }

 private:
  std::vector<Feature> features_;
  nn::Child<nn::ModuleDict<nn::Embedding>> tables_;
  nn::Child<nn::Sequential> mlp_;
};

// A two-tower model. Each tower is served alone, so each is exported alone.
struct Dssm : nn::Module {
  static std::vector<Feature> UserFeatures() {
    return {Feature::Sparse("user_id", 100), Feature::Sequence("history", 500)};
  }
  static std::vector<Feature> ItemFeatures() {
    return {Feature::Sparse("item_id", 500), Feature::Dense("statistics", 3)};
  }

  nn::Child<Tower> user_tower = Add("user_tower", Tower(UserFeatures()));
  nn::Child<Tower> item_tower = Add("item_tower", Tower(ItemFeatures()));

  Dict forward(const Dict& x) const {
    const Tensor user = user_tower(x), item = item_tower(x);
    return {{"user", user}, {"item", item}, {"score", (user * item).sum(1)}};
  }
};

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_RECOMMENDERS_H_
