#include "ferry/core/frontends/pt2/reader.h"

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/pt2/graph_reader.h"
#include "ferry/core/frontends/pt2/package.h"
#include "ferry/core/frontends/pt2/region_writes.h"
#include "ferry/core/frontends/pt2/sample_inputs.h"
#include "ferry/core/frontends/pt2/signature.h"
#include "ferry/core/frontends/sparse_calls.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/pin_layouts.h"
#include "ferry/core/passes/result_strides.h"
#include "ferry/core/passes/same_objects.h"

namespace ferry::pt2 {
namespace {

constexpr int64_t kSchemaVersion = 8;

absl::Status Malformed(std::string_view how) {
  return absl::InvalidArgumentError(
      absl::StrCat("the graph is malformed: ", how));
}

// Connects the top graph to the weights, and to the user's inputs and outputs.
class ProgramReader {
 public:
  ProgramReader(const Json& root, const Package& package)
      : root_(root),
        graph_(root["graph_module"]["graph"]),
        specs_(root["graph_module"]["signature"]),
        tensors_(package.tensors),
        wrappers_(package.wrappers) {}

  absl::StatusOr<Program> Read(const Signature& signature) && {
    program_.inputs = signature.inputs;
    program_.outputs = signature.outputs;
    program_.static_sizes_are_literals = true;
    FERRY_RETURN_IF_ERROR(AddUserInputs());
    sizes_.AddGuards(root_["guards_code"]);
    FERRY_RETURN_IF_ERROR(AddWeights());
    GraphReader reader(context_, graph_, program_.graph);
    const std::vector<Arg> outputs = reader.Read(inputs_);
    FERRY_RETURN_IF_ERROR(context_.status);
    FERRY_RETURN_IF_ERROR(AddOutputs(reader, outputs));
    FERRY_RETURN_IF_ERROR(context_.status);
    for (const Json& call :
         root_["graph_module"]["module_call_graph"].items()) {
      // The second call of a module is PATH@1.
      const std::string_view path = call["fqn"].text();
      if (path.empty() || !call["signature"]) continue;
      program_.calls.push_back({std::string(path.substr(0, path.find('@'))),
                                reader.ValuesIn(call["signature"]["inputs"]),
                                reader.ValuesIn(call["signature"]["outputs"])});
    }
    sizes_.DeclareBranchGuards();
    FERRY_RETURN_IF_ERROR(RemoveSparseTensors(program_.graph));
    HoistWritesToOperands(program_.graph);
    FERRY_RETURN_IF_ERROR(ShareChangesOfShape(
        program_.graph,
        [&](const Node& node) { return MayGiveOperand(node); }));
    PinLayouts(program_, [&](const Value& value) { return LayoutOf(value); });
    return std::move(program_);
  }

 private:
  // `to` copies unless the strides suggest the format that it is given. They
  // may stop doing so, or start, where a dynamic size is 1.
  bool MayGiveOperand(const Node& node) const {
    const Arg& format = node.attr("memory_format");
    if (OperatorStem(node.op) != "to" || format.is_none() ||
        format.text() == "preserve" || node.attr("copy").AsInt() == 1)
      return false;
    const auto from = context_.metas.find(SelfOf(node).value()),
               to = context_.metas.find(node.output());
    if (from == context_.metas.end() || to == context_.metas.end()) return true;
    return from->second["dtype"].AsInt() == to->second["dtype"].AsInt() &&
           std::ranges::any_of(
               to->second["sizes"].items(),
               [](const Json& size) { return !size["as_int"]; });
  }

  std::optional<MemoryLayout> LayoutOf(const Value& value) const {
    const auto found = context_.metas.find(&value);
    if (found == context_.metas.end()) return std::nullopt;
    const Json& meta = found->second;
    MemoryLayout layout = {
        .offset = sizes_.TypicalValue(meta["storage_offset"]).value_or(-1)};
    bool known = true;
    const auto read = [&](const Json& list, Dims& numbers) {
      for (const Json& item : list.items()) {
        numbers.push_back(sizes_.TypicalValue(item).value_or(-1));
        known &= numbers.back() >= 0;
      }
    };
    read(meta["sizes"], layout.shape);
    read(meta["strides"], layout.strides);
    if (!known) layout.strides.clear();
    return layout;
  }

  absl::Status AddUserInputs() {
    const std::vector<Json> specs = specs_["input_specs"].items();
    const std::vector<Tree*> leaves = LeavesOf(program_.inputs);
    const std::vector<std::string> paths = program_.inputs.LeafPaths();
    inputs_.resize(specs.size());
    std::vector<Sizes::Input> declared;
    // The index of each in `inputs_`, and its argument.
    std::vector<std::pair<size_t, Json>> places;
    size_t leaf = 0;
    for (size_t i = 0; i < specs.size(); ++i) {
      const auto [kind, spec] = specs[i].tagged();
      if (kind != "user_input" && kind != "constant_input") continue;
      if (leaf == leaves.size())
        return Malformed("it has more inputs than its signature");
      const std::string_view name = NameOf(spec["arg"]);
      if (kind == "constant_input" || name.empty()) {
        leaves[leaf]->kind = Tree::Kind::kAbsent;
      } else if (spec["arg"]["as_tensor"]) {
        declared.push_back(
            {paths[leaf], graph_["tensor_values"][name]["sizes"].items()});
        places.emplace_back(i, spec["arg"]);
      } else if (spec["arg"]["as_sym_int"]) {
        declared.push_back(
            {paths[leaf], {graph_["sym_int_values"][name]}, true});
        places.emplace_back(i, spec["arg"]);
      } else {
        return absl::UnimplementedError(absl::StrCat(
            "the input ", paths[leaf], " is neither a tensor nor an integer"));
      }
      ++leaf;
    }
    if (leaf != leaves.size())
      return Malformed("it has fewer inputs than its signature");
    FERRY_RETURN_IF_ERROR(sizes_.Declare(declared, root_["range_constraints"]));
    for (size_t i = 0; i < declared.size(); ++i) {
      const std::string_view name = NameOf(places[i].second);
      const Type type = declared[i].is_number
                            ? Type::Number(DType::kI64)
                            : sizes_.TypeOf(graph_["tensor_values"][name]);
      if (!type.known() || !Product(type.shape).valid()) {
        return Malformed(
            absl::StrCat("the input ", declared[i].name, " has no known type"));
      }
      if (const std::optional<Dims> dims = StaticDims(type.shape);
          dims && !CountElements(*dims)) {
        return Malformed(
            absl::StrCat("the input ", declared[i].name, " is too large"));
      }
      Value* input =
          program_.graph.AddParam(type, context_.names.Take(declared[i].name));
      if (!type.number) context_.metas[input] = graph_["tensor_values"][name];
      state_[name] = input;
      inputs_[places[i].first] = input;
    }
    return absl::OkStatus();
  }

  Value* Weight(std::string_view name, const HostTensor& tensor) {
    const auto [first, last] =
        weights_by_address_.equal_range(tensor.bytes().data());
    for (auto tied = first; tied != last; ++tied) {
      if (tied->second->constant()->IsSameView(tensor)) return tied->second;
    }
    Value* weight = program_.graph.AppendConstant(
        tensor, context_.names.Take(std::string(name)));
    weights_by_address_.emplace(tensor.bytes().data(), weight);
    return weight;
  }

  Arg Wrapper(std::string_view name) {
    const std::string prefix = absl::StrCat(name, ".");
    for (auto inner = tensors_.lower_bound(prefix);
         inner != tensors_.end() && inner->first.starts_with(prefix); ++inner)
      context_.wrapped[inner->first] = Weight(inner->first, inner->second);
    return absl::StrCat(kWrapperMark, name);
  }

  absl::Status AddWeights() {
    const std::vector<Json> specs = specs_["input_specs"].items();
    for (size_t i = 0; i < specs.size(); ++i) {
      const auto [kind, spec] = specs[i].tagged();
      // Nothing reads an effect token, and operators on objects are refused.
      if (kind != "parameter" && kind != "buffer" && kind != "tensor_constant")
        continue;
      const std::string_view name = spec[absl::StrCat(kind, "_name")].text();
      if (wrappers_.contains(name)) {
        inputs_[i] = Wrapper(name);
        continue;
      }
      const auto found = tensors_.find(name);
      if (found == tensors_.end()) {
        return absl::NotFoundError(
            absl::StrCat("the archive has no data for the ", kind, " ", name));
      }
      inputs_[i] = state_[name] = Weight(name, found->second);
      context_.metas[state_[name]] =
          graph_["tensor_values"][spec["arg"]["name"].text()];
    }
    return absl::OkStatus();
  }

  // A decomposed graph returns the new state first; it becomes writes again.
  absl::Status AddOutputs(GraphReader& reader,
                          const std::vector<Arg>& outputs) {
    const std::vector<Json> specs = specs_["output_specs"].items();
    const std::vector<Tree*> leaves = LeavesOf(program_.outputs);
    if (specs.size() != outputs.size())
      return Malformed("its outputs are not all described");
    Block& graph = program_.graph;
    std::vector<std::pair<Value*, Arg>> writes;
    const auto snapshot = [&](const Arg& output) {
      Value* value = reader.ValueOf(output);
      if (!value->type.known() || value->type.number) return value;
      return graph.Append("aten::clone", {value}, {value->type})->output();
    };
    Tree gradients = {Tree::Kind::kDict, "grad"};
    size_t leaf = 0;
    for (size_t i = 0; i < specs.size(); ++i) {
      auto [kind, spec] = specs[i].tagged();
      if (kind.ends_with("_mutation")) {
        kind.remove_suffix(std::string_view("mutation").size());
        Value* target = state_[spec[absl::StrCat(kind, "name")].text()];
        if (target == nullptr) {
          return Malformed("it mutates something that is not among its inputs");
        }
        writes.emplace_back(target, snapshot(outputs[i]));
      } else if (kind.starts_with("gradient_to_")) {
        kind.remove_prefix(std::string_view("gradient_to_").size());
        gradients.children.push_back(
            {.key = std::string(spec[absl::StrCat(kind, "_name")].text())});
        graph.results.push_back(reader.ValueOf(outputs[i]));
      } else if ((kind == "user_output" || kind == "loss_output") &&
                 leaf < leaves.size() && gradients.children.empty()) {
        // A string is fixed at capture, so the caller needs no output for it.
        if (outputs[i].is_none() || spec["arg"]["as_string"]) {
          leaves[leaf]->kind = Tree::Kind::kAbsent;
        } else {
          graph.results.push_back(writes.empty() ? reader.ValueOf(outputs[i])
                                                 : snapshot(outputs[i]));
        }
        ++leaf;
      } else if (kind != "token") {
        return absl::UnimplementedError(
            absl::StrCat("the graph has an extra output of kind ", kind));
      }
    }
    for (const auto& [target, value] : writes)
      graph.Append("aten::copy_", {target, value}, {});
    if (leaf != leaves.size())
      return Malformed("it has fewer outputs than its signature");
    if (!gradients.children.empty()) {
      program_.outputs.key = "output";
      program_.outputs = {Tree::Kind::kDict, "", {program_.outputs, gradients}};
    }
    return absl::OkStatus();
  }

  Json root_, graph_, specs_;
  const TensorsByName& tensors_;
  const ClassesByName& wrappers_;
  std::multimap<const char*, Value*> weights_by_address_;
  Program program_;
  Sizes sizes_{program_};
  ReadContext context_{sizes_, wrappers_};
  std::vector<Arg> inputs_;  // Of the file's graph.
  // What may be mutated, by the file's name for it.
  std::map<std::string_view, Value*> state_;
};

}  // namespace

absl::StatusOr<Program> ReadProgram(ZipArchive& archive) {
  FERRY_ASSIGN_OR_RETURN(const Package package, ReadPackage(archive));
  const absl::StatusOr<JsonDocument> document =
      JsonDocument::Parse(package.graph.view());
  if (!document.ok()) return WithContext(document.status(), "the graph");
  package.graph.Evict();
  const Json root = document->root();
  if (const auto version = root["schema_version"]["major"].AsInt();
      version != kSchemaVersion) {
    return absl::UnimplementedError(
        absl::StrCat("the graph has schema version ", version.value_or(0),
                     ", and Ferry reads version ", kSchemaVersion,
                     ". Save the model with torch 2.6 to 2.14"));
  }
  FERRY_ASSIGN_OR_RETURN(const Signature signature,
                         ReadSignature(root["graph_module"]));
  FERRY_ASSIGN_OR_RETURN(Program program,
                         ProgramReader(root, package).Read(signature));
  ReadSampleInputs(package.sample_inputs, program);
  return program;
}

}  // namespace ferry::pt2
