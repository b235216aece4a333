#ifndef FERRY_API_EXTENSIONS_H_
#define FERRY_API_EXTENSIONS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "ferry/api/file_backend.h"
#include "ferry/core/trace/custom_operator.h"

namespace ferry {

// A user's additions to Ferry. Pass them in ExportOptions, or to `cli::Main`.
// Operators are named without their overload: "aten::gelu", "mylib::swish".
class Extensions {
 public:
  // Changes or refuses an export before it is written and verified.
  using Pass = std::function<absl::Status(OnnxProgram&)>;
  // Traces a model that is written in C++. It is given the value of --params.
  using Model =
      std::function<absl::StatusOr<Program>(const std::string& params)>;

  void AddBackend(std::shared_ptr<const Backend> backend) {
    backends_.push_back(std::move(backend));
  }
  void AddBackend(std::shared_ptr<const FileBackend> backend) {
    file_backends_.push_back(std::move(backend));
  }
  // ferry/rewrite.h describes targets.
  void AddTarget(const onnx_backend::Target& target);
  void AddOperator(const CustomOperator& op) {
    definitions_[op.name] = op.compute;
  }
  // Verification still compares the result with what the operator means.
  void ReplaceLowering(const std::string& op, OperatorRule lowering) {
    lowerings_[op] = std::move(lowering);
  }
  // Without a place, it runs after all others.
  void AddPass(std::string name, Pass pass, PassPlace place = {}) {
    passes_.push_back({std::move(name), std::move(pass), std::move(place)});
  }
  // The version of a domain that lowerings use, if it is not 1.
  void SetDomainVersion(const std::string& domain, int version) {
    domain_versions_[domain] = version;
  }

  // Lets the command take `name` in place of a source model's file.
  void AddModel(const std::string& name, Model model) {
    models_[name] = std::move(model);
  }
  const Model* FindModel(const std::string& name) const {
    const auto found = models_.find(name);
    return found == models_.end() ? nullptr : &found->second;
  }

  // Reads functions in ONNX's text syntax. The function NAME of the domain D
  // stands for the operator D::NAME. An error adds none of them.
  absl::Status AddFunctions(std::string_view text);

 private:
  friend class Overrides;

  std::vector<std::shared_ptr<const Backend>> backends_;
  std::map<std::string, OperatorRule> definitions_, lowerings_;
  std::vector<std::shared_ptr<const FileBackend>> file_backends_;
  std::vector<std::shared_ptr<const onnx_backend::Target>> targets_;
  std::vector<CustomPass> passes_;
  std::map<std::string, int> domain_versions_;
  std::map<std::string, Model> models_;
  std::map<std::string, std::string> functions_;  // Serialized, by operator.
};

}  // namespace ferry

#endif  // FERRY_API_EXTENSIONS_H_
