#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_LAYERS_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_LAYERS_H_

// Finds the weights of a program that can be quantized.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry::quantize {

// One node that reads a weight.
struct LayerUse {
  enum class Kind : uint8_t { kProduct, kConvolution, kLookup, kOther };

  Value* input() const { return node->input(kind == Kind::kLookup ? 2 : 0); }

  Kind kind = Kind::kOther;
  const Node* node = nullptr;
  size_t operand = 0;  // Which of its arguments is the weight.
  // `node`, or the bias or batch norm after it that counts as part of it.
  const Node* last = nullptr;
  std::optional<HostTensor> bias;  // f32.
};

// A weight, seen as a matrix with a row for each output, and its uses.
struct Layer {
  int64_t rows() const { return weight.shape()[0]; }
  int64_t columns() const { return weight.numel() / rows(); }
  // A dense f32 matrix of its own, with `factors` applied.
  HostTensor Rows(int64_t first, int64_t count) const;
  bool IsUsedAs(LayerUse::Kind kind) const;
  // Whether it has just one use, which is of this kind and outside any region.
  bool IsOnly(LayerUse::Kind kind) const {
    return uses.size() == 1 && uses[0].kind == kind && !is_in_region;
  }
  // For a table that an output layer shares, that layer's use; or else null.
  const LayerUse* TiedProduct() const;

  std::string name;
  HostTensor weight;           // Its later axes are the columns.
  std::vector<float> factors;  // Of a batch norm, for each row; or none.
  std::vector<LayerUse> uses;
  bool is_in_region = false;
  uint32_t fingerprint = 0;  // The CRC-32C of its rows.
};

// A program of primitives without writes, and its layers in the order of use.
class Network {
 public:
  static absl::StatusOr<std::unique_ptr<Network>> Of(Program primitives);

  const Program& program() const { return program_; }
  // Afterwards only the weights and names of the layers may be read.
  Program TakeProgram() { return std::move(program_); }
  const std::vector<Layer>& layers() const { return layers_; }
  int CountUses(const Value* value) const;
  // The only node that reads the value, if it is no result either.
  const Node* OnlyUser(const Value* value) const;
  // The elements of a value that is computed from stored tensors alone. They
  // may have 16 bits where the value is f32.
  const HostTensor* Known(const Value* value) const;
  // The same as an f32 vector, if the value has this shape.
  std::optional<HostTensor> KnownVector(const Value* value, int64_t size) const;

 private:
  struct KnownValue {
    HostTensor elements;
    std::string name;  // Of the largest stored tensor behind it.
    int64_t stored_elements = 0;
  };

  explicit Network(Program program) : program_(std::move(program)) {}
  absl::Status Survey(const Block& block);
  absl::Status Compute(const Node& node);
  void FindLayers(const Block& block);
  void AddUse(LayerUse use, HostTensor weight, bool is_in_region);
  std::vector<float> TakeInBatchNorm(LayerUse& use, int64_t rows) const;

  Program program_;
  // Null stands for a block that gives the value as a result.
  absl::flat_hash_map<const Value*, std::vector<const Node*>> users_;
  absl::flat_hash_map<const Value*, KnownValue> known_;
  absl::flat_hash_set<const Value*> from_inputs_;
  std::vector<Layer> layers_;
};

// Whether a primitive must stay although nothing reads it.
bool MustStay(const Node& node);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_LAYERS_H_
