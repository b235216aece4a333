#include "ferry/api/overrides.h"

#include <set>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/api/foreign_nodes.h"
#include "ferry/api/text_functions.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/trace/expansion.h"

namespace ferry {
namespace {

const Extensions& OrNone(const Extensions* extensions) {
  static const absl::NoDestructor<Extensions> none;
  return extensions != nullptr ? *extensions : *none;
}

template <typename T>
const T* Find(const std::map<std::string, T>& table, const Node& node) {
  if (table.empty()) return nullptr;
  const auto found =
      table.find(node.op.substr(0, node.op.find('.', node.op.rfind(':'))));
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace

absl::Status Extensions::AddFunctions(std::string_view text) {
  FERRY_ASSIGN_OR_RETURN(Functions functions, ParseFunctions(text));
  for (const auto& [op, function] : functions) {
    if (functions_.contains(op))
      return absl::AlreadyExistsError(op + " is defined twice");
  }
  // Those of earlier files may call these.
  functions.insert(functions_.begin(), functions_.end());
  FERRY_RETURN_IF_ERROR(CheckCalls(functions));
  functions_ = std::move(functions);
  return absl::OkStatus();
}

void Extensions::AddTarget(const onnx_backend::Target& target) {
  targets_.push_back(std::make_shared<const onnx_backend::Target>(target));
}

Overrides::Overrides(const Extensions* extensions, bool aten_fallback)
    : extensions_(OrNone(extensions)), aten_fallback_(aten_fallback) {}

std::vector<std::string_view> Overrides::BackendNames() const {
  std::vector<std::string_view> names = {"auto", "dynamo", "legacy"};
  for (const auto& backend : backends()) names.push_back(backend->name());
  for (const auto& backend : file_backends()) names.push_back(backend->name());
  return names;
}

std::vector<const onnx_backend::Target*> Overrides::targets() const {
  std::vector<const onnx_backend::Target*> all = onnx_backend::BuiltInTargets();
  for (const auto& target : extensions_.targets_) all.push_back(target.get());
  return all;
}

const FileBackend* Overrides::FindFileBackend(std::string_view name) const {
  for (const auto& backend : file_backends()) {
    if (backend->name() == name) return backend.get();
  }
  return nullptr;
}

const onnx_backend::Target* Overrides::FindTarget(std::string_view name) const {
  for (const onnx_backend::Target* target : targets()) {
    if (target->name == name) return target;
  }
  return nullptr;
}

bool Overrides::Handles(const Node& node) const {
  return Find(extensions_.lowerings_, node) ||
         Find(extensions_.functions_, node) ||
         Find(extensions_.definitions_, node) ||
         (aten_fallback_ && node.op.starts_with("aten::") &&
          ops::FindOperator(node.op).rows.empty());
}

std::vector<Arg> Overrides::Build(ops::Builder& builder, const Node& node,
                                  std::span<const Arg> args,
                                  std::span<const NamedArg> keywords) const {
  const OperatorRule* definition = Find(extensions_.definitions_, node);
  if (const OperatorRule* lowering = Find(extensions_.lowerings_, node))
    return trace::Expand(*lowering, definition ? *definition : nullptr, builder,
                         node, args, keywords);
  if (const std::string* function = Find(extensions_.functions_, node))
    return CallFunction(*function, builder, node, args, keywords);
  if (definition != nullptr)
    return trace::Expand(*definition, nullptr, builder, node, args, keywords);
  return AppendAten(builder, node, args, keywords);
}

bool Overrides::DefineCustomNodes(OnnxProgram& result) const {
  std::set<std::string> used, aten;
  std::vector<std::string> pending;
  const auto note = [&](const Node& node) {
    if (node.Is(kAtenOp))
      aten.insert(absl::StrCat("aten::", node.attr("operator").text()));
    if (node.op.find("::") != std::string::npos) pending.push_back(node.op);
  };
  Walk(result.program.graph, note);
  for (const OnnxFunction& function : result.functions)
    Walk(function.body, note);
  while (!pending.empty()) {
    const std::string op = std::move(pending.back());
    pending.pop_back();
    if (!used.insert(op).second) continue;
    const auto version =
        extensions_.domain_versions_.find(op.substr(0, op.find("::")));
    if (version != extensions_.domain_versions_.end())
      result.domain_versions.insert(*version);
    const auto function = extensions_.functions_.find(op);
    if (function == extensions_.functions_.end()) continue;
    result.serialized_functions.push_back(function->second);
    for (std::string& inner : OperatorsIn(function->second))
      pending.push_back(std::move(inner));
  }
  if (!aten.empty()) {
    result.warnings.push_back(
        absl::StrCat("the export has ATen nodes, which only a runtime linked "
                     "with PyTorch can run: ",
                     absl::StrJoin(aten, ", ")));
  }
  return !used.empty();
}

eval::CustomRunner Overrides::runner() const {
  if (extensions_.definitions_.empty()) return nullptr;
  return [&definitions = extensions_.definitions_](
             const Node& node, std::span<const Arg> args,
             std::span<const NamedArg> keywords)
             -> std::optional<absl::StatusOr<Arg>> {
    const OperatorRule* rule = Find(definitions, node);
    if (rule == nullptr) return std::nullopt;
    return trace::Compute(*rule, node, args, keywords);
  };
}

}  // namespace ferry
