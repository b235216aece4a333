#include "ferry/api/file_backend.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/backends/dynamo/dynamo.h"
#include "ferry/backends/legacy/legacy.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

// Whether the node has to stay although nothing reads it: it holds a check, or
// its shape may be what defines a size that depends on data.
bool MustStay(const Node& node, const ShapeEnv& sizes) {
  bool stays = node.outputs.empty();
  for (const Block& region : node.regions)
    Walk(region, [&](const Node& inner) { stays |= inner.Is(kCheckOp); });
  for (const auto& output : node.outputs) {
    for (const Expr& size : output->shape()) {
      const std::string* symbol = size.AsSymbol();
      stays |= symbol != nullptr && sizes.Find(*symbol)->data_dependent;
    }
  }
  return stays;
}

}  // namespace

absl::StatusOr<Primitives> Prepare(const Program& source, SizePolicy policy,
                                   const BackendOptions& options) {
  FERRY_ASSIGN_OR_RETURN(
      OnnxProgram prepared,
      backends::Convert(policy == SizePolicy::kProve ? dynamo::Preparation()
                                                     : legacy::Preparation(),
                        source, options));
  RemoveDeadCode(prepared.program.graph, [&](const Node& node) {
    return MustStay(node, prepared.program.sizes);
  });
  return Primitives{std::move(prepared.program), std::move(prepared.warnings)};
}

const Arg& ArgumentOf(const Node& primitive, std::string_view name) {
  return ops::NamedArgument(primitive, name);
}

absl::StatusOr<std::vector<HostTensor>> FileBackend::Run(
    const std::string&, std::span<const HostTensor>) const {
  return absl::UnimplementedError(
      absl::StrCat("the backend ", name(), " cannot run what it writes"));
}

}  // namespace ferry
