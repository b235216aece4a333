#include "ferry/core/frontends/pt2/sample_inputs.h"

#include <utility>
#include <vector>

#include "ferry/core/io/torch_save.h"

namespace ferry::pt2 {
namespace {

// Depth first. The budget ends the walk of a cycle.
std::vector<HostTensor> TensorsIn(const Pickle& pickle) {
  std::vector<HostTensor> tensors;
  std::vector<const PickleValue*> pending = {pickle.root};
  for (size_t budget = 16 * pickle.values.size(); !pending.empty();) {
    const PickleValue* value = pending.back();
    pending.pop_back();
    if (value->items.size() > budget) return {};
    budget -= value->items.size();
    if (value->kind == PickleValue::Kind::kTensor)
      tensors.push_back(value->tensor);
    pending.insert(pending.end(), value->items.rbegin(), value->items.rend());
  }
  return tensors;
}

bool Fits(const HostTensor& tensor, const Type& type, const ShapeEnv& sizes) {
  bool fits = tensor.dtype() == type.dtype && tensor.rank() == type.rank();
  for (int axis = 0; fits && axis < type.rank(); ++axis) {
    fits = sizes.Example(type.shape[axis]) == tensor.shape()[axis];
  }
  return fits;
}

}  // namespace

void ReadSampleInputs(const Bytes& file, Program& program) {
  // Any class may hold or annotate a tensor, as a defaultdict or mark_dynamic's
  // ranges do. Its instances are only searched for tensors.
  const absl::StatusOr<Pickle> pickle = ReadTorchSave(
      file, [](std::string_view) { return true; }, /*allows_calls=*/true);
  if (!pickle.ok()) return;
  const std::vector<HostTensor> tensors = TensorsIn(*pickle);
  std::vector<HostTensor> examples;
  auto next = tensors.begin();
  for (const auto& input : program.graph.params) {
    if (input->type.number) {
      const SymbolInfo* symbol = program.sizes.Find(input->name);
      if (symbol == nullptr || !symbol->example) return;
      examples.push_back(
          HostTensor::FromInts(input->dtype(), {}, {&*symbol->example, 1}));
    } else if (next != tensors.end() &&
               Fits(*next, input->type, program.sizes)) {
      examples.push_back(*next++);
    } else {
      return;
    }
  }
  program.examples = std::move(examples);
}

}  // namespace ferry::pt2
