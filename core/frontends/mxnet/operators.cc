#include "ferry/core/frontends/mxnet/operators.h"

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace ferry::mxnet {

const Operator* FindOperator(std::string_view name) {
  static const absl::NoDestructor table([] {
    absl::flat_hash_map<std::string_view, const Operator*> rows;
    for (const auto family :
         {CreationOperators, DetectionOperators, ImageOperators,
          IndexingOperators, LayerOperators, LayoutOperators,
          NumpyCreationOperators, NumpyLayoutOperators, NumpyReductionOperators,
          ReductionOperators, ReshapeOperators, SequenceOperators,
          SpatialOperators, UnaryOperators}) {
      for (const Operator& row : family()) {
        for (const std::string_view each : absl::StrSplit(row.names, '|'))
          rows[each] = &row;
      }
    }
    return rows;
  }());
  const auto found = name.starts_with("_np_")
                         ? table->find(absl::StrCat("_npi_", name.substr(4)))
                         : table->find(name);
  return found == table->end() ? FindBinaryOperator(name) : found->second;
}

}  // namespace ferry::mxnet
