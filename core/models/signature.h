#ifndef FERRY_CORE_MODELS_SIGNATURE_H_
#define FERRY_CORE_MODELS_SIGNATURE_H_

// The inputs of a checkpoint's graph, with the sizes that loaders know by name.

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/trace/nest.h"

namespace ferry::models {

// Collects inputs in order, and makes up an example of each.
class Signature {
 public:
  // A dynamic size, which is declared at its first use.
  Expr Size(const std::string& name, int64_t example, int64_t least = 1);

  // Ids below `count`, which avoid both ends as far as that leaves any.
  void AddIds(const std::string& name, const Shape& shape, int64_t count);
  void AddMask(const std::string& name, const Shape& shape);
  void AddPositions(const std::string& name, const Shape& shape,
                    const Expr& first);
  void AddFloats(const std::string& name, const Shape& shape);

  // Traces `model`, without running it.
  absl::StatusOr<Program> Trace(
      const std::function<Dict(const Dict&)>& model) const;

 private:
  // `element` gets the index in the last axis.
  void Add(const std::string& name, DType dtype, const Shape& shape,
           const std::function<double(int64_t)>& element);

  ShapeEnv sizes_;
  Dict examples_;
  std::vector<Shape> shapes_;
  std::mt19937_64 bits_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_SIGNATURE_H_
