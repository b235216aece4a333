#include "ferry/runtime/ops/operators.h"

#include <unordered_map>

namespace ferry::runtime {

const Operator* FindOperator(std::string_view name) {
  static const auto* const by_name = [] {
    auto* map = new std::unordered_map<std::string_view, const Operator*>();
    for (const Operators table :
         {AttentionOperators(),    ContribAttentionOperators(),
          ContribLayerOperators(), ContribQuantizedOperators(),
          ConvolutionOperators(),  DetectionOperators(),
          ElementwiseOperators(),  GeneratorOperators(),
          HostOperators(),         IndexingOperators(),
          MatrixOperators(),       NormalizationOperators(),
          PoolingOperators(),      QuantizationOperators(),
          RearrangingOperators(),  RecurrentOperators(),
          ReductionOperators(),    ResizingOperators(),
          SequenceOperators(),     ShapeOperators(),
          SignalOperators()}) {
      for (const Operator& op : table) map->emplace(op.name, &op);
    }
    return map;
  }();
  const auto found = by_name->find(name);
  return found != by_name->end() ? found->second : nullptr;
}

}  // namespace ferry::runtime
