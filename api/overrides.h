#ifndef FERRY_API_OVERRIDES_H_
#define FERRY_API_OVERRIDES_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "ferry/api/extensions.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/passes/elaborate.h"

namespace ferry {

// Applies a user's extensions, and the ATen fallback, to one export.
class Overrides : public OperatorOverrides {
 public:
  // `extensions` may be null, and must otherwise outlive this.
  explicit Overrides(const Extensions* extensions, bool aten_fallback = false);

  std::span<const std::shared_ptr<const Backend>> backends() const {
    return extensions_.backends_;
  }
  std::span<const std::shared_ptr<const FileBackend>> file_backends() const {
    return extensions_.file_backends_;
  }
  const std::vector<CustomPass>& passes() const { return extensions_.passes_; }
  // Ferry's own, and then the user's.
  std::vector<std::string_view> BackendNames() const;
  std::vector<const onnx_backend::Target*> targets() const;
  // Null if there is none of this name.
  const FileBackend* FindFileBackend(std::string_view name) const;
  const onnx_backend::Target* FindTarget(std::string_view name) const;

  bool Handles(const Node& node) const override;
  std::vector<Arg> Build(ops::Builder& builder, const Node& node,
                         std::span<const Arg> args,
                         std::span<const NamedArg> keywords) const override;

  // Adds the functions and domains that custom nodes need. Returns whether
  // there are such nodes.
  bool DefineCustomNodes(OnnxProgram& result) const;

  // Lets the source evaluator run the custom operators. It may outlive this.
  eval::CustomRunner runner() const;

 private:
  const Extensions& extensions_;
  bool aten_fallback_;
};

}  // namespace ferry

#endif  // FERRY_API_OVERRIDES_H_
