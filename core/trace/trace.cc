#include "ferry/core/trace/trace.h"

#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/passes/pin_layouts.h"
#include "ferry/core/trace/capture.h"

namespace ferry::trace {

Tree NameArguments(Tree arguments, const std::vector<std::string>& names) {
  Tree named = {Tree::Kind::kDict};
  for (size_t i = 0; i < names.size(); ++i) {
    Tree& argument = arguments.children[i];
    if (names[i].empty() && argument.kind == Tree::Kind::kDict) {
      std::ranges::move(argument.children, std::back_inserter(named.children));
      continue;
    }
    argument.key = !names[i].empty()   ? names[i]
                   : names.size() == 1 ? "input"
                                       : absl::StrCat("input", i);
    named.children.push_back(std::move(argument));
  }
  return named;
}

absl::StatusOr<Program> FlatTrace(
    const std::function<Flat(const Tensors&)>& model, const Flat& examples,
    const DynamicShapes& shapes, SizeOblivious policy,
    SizesFromData sizes_from_data) {
  Program program = {.inputs = examples.tree};
  const std::vector<std::string> names = examples.tree.LeafPaths();
  std::map<const Value*, std::optional<MemoryLayout>> layouts;
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor& example = examples.tensors[i];
    FERRY_RETURN_IF_ERROR(
        WithContext(example.status(), "the example for " + names[i]));
    program.examples.push_back(example.data().Copy());
    const Value* input =
        program.graph.AddParam(Type::Of(program.examples.back()), names[i]);
    layouts[input] = {example.data().shape(), example.data().strides()};
  }
  FERRY_RETURN_IF_ERROR(shapes.Declare(program));
  FERRY_RETURN_IF_ERROR(CheckSizeOblivious(program, policy));

  {
    Capture capture(program, policy, sizes_from_data);
    const Context::Enter entered(capture);
    Flat results = model(TensorsOf(capture.inputs()));
    program.outputs = results.tree;
    FERRY_RETURN_IF_ERROR(capture.Finish(TracedValuesOf(results.tensors)));
    results.tensors.clear();
    FERRY_RETURN_IF_ERROR(capture.ComputeLiveExamples());
  }
  PinLayouts(program, [&](const Value& value) { return layouts[&value]; });
  FERRY_RETURN_IF_ERROR(Verify(program));
  return program;
}

}  // namespace ferry::trace
