#include "ferry/tools/rules/model.h"

absl::StatusOr<ferry::Program> ferry::DefineModel(const std::string& params) {
  const nn::Linear scorer(2, 1);
  if (absl::Status loaded = nn::LoadWeights(scorer, params); !loaded.ok())
    return loaded;
  return Trace(scorer, Inputs(Named("features", Randn({4, 2}))),
               {{"features", Axes{{0, Dim("batch")}}}});
}
