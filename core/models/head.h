#ifndef FERRY_CORE_MODELS_HEAD_H_
#define FERRY_CORE_MODELS_HEAD_H_

#include <functional>
#include <vector>

#include "ferry/core/models/architecture.h"
#include "ferry/core/models/weights.h"

namespace ferry::models {

// What turns a stack's last hidden states into outputs.
class Head {
 public:
  // `root` is that of the checkpoint. The specs must outlive this.
  Head(const Scope& root, const HeadSpec& spec, const Architecture& model);

  // Adds its results to `outputs`. Only pooling reads `ids` and `mask`.
  void Apply(const Tensor& states, const Tensor& ids, const Tensor& mask,
             Dict& outputs) const;

 private:
  using Step = std::function<Tensor(const Tensor&)>;

  Step ReadStep(const Scope& root, const HeadStep& step, int64_t width) const;
  Tensor Pool(Pooling pooling, const Tensor& states, const Tensor& ids,
              const Tensor& mask) const;

  const HeadSpec& spec_;
  const Architecture& model_;
  std::vector<Step> steps_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_HEAD_H_
