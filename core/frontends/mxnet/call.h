#ifndef FERRY_CORE_FRONTENDS_MXNET_CALL_H_
#define FERRY_CORE_FRONTENDS_MXNET_CALL_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/frontends/mxnet/array.h"
#include "ferry/core/frontends/mxnet/symbol.h"

namespace ferry::mxnet {

// The inputs and attributes of one node. An accessor that finds a problem fails
// the emitter and gives something harmless.
class Call {
 public:
  Call(Emitter& emitter, const Symbol& symbol, const Symbol::Node& node,
       std::vector<Array> inputs)
      : emitter_(emitter),
        symbol_(symbol),
        node_(node),
        inputs_(std::move(inputs)) {}

  Emitter& emitter() const { return emitter_; }
  std::string_view op() const { return node_.op; }
  // Whether the operator is one of the NumPy interface's own.
  bool is_numpy() const { return op().starts_with("_np"); }
  // Its name without `_np_`, `_npi_` or `_npx_`.
  std::string_view stem() const {
    return is_numpy() ? op().substr(op().find('_', 1) + 1) : op();
  }
  bool is_mxnet2() const { return symbol_.version >= 20000; }
  // The size that stands for one which MXNet infers from later nodes.
  int64_t open_size() const {
    return is_numpy() || symbol_.numpy_shapes ? -1 : 0;
  }

  Array operator[](size_t index) const;
  // All of them, and at least one.
  std::vector<Array> inputs() const;
  // The same, where MXNet gives them all one type instead of promoting them.
  std::vector<Array> inputs_of_one_type() const;
  size_t count() const { return inputs_.size(); }

  // An attribute that is None counts as absent.
  bool has(std::string_view name) const { return !text(name).empty(); }
  // For the few whose None is not their default.
  bool is_none(std::string_view name) const {
    return !has(name) && node_.attributes.contains(name);
  }
  std::string_view text(std::string_view name,
                        std::string_view fallback = "") const;
  bool flag(std::string_view name, bool fallback = false) const;
  // Without a fallback, the attribute is required.
  int64_t integer(std::string_view name,
                  std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  DType dtype(DType fallback, std::string_view name = "dtype") const;
  // A tuple, or a single number; empty if absent. Inner tuples are flattened.
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::optional<int64_t>> optional_ints(
      std::string_view name) const;
  Dims ints(std::string_view name) const;
  // `count` of them, which are all `fallback` if there are none.
  Dims ints(std::string_view name, size_t count, int64_t fallback) const;

  Array Fail(std::string_view problem) const;
  // For operands that must have one type.
  Array FailOnTypes(DType a, DType b) const;
  Array Unsupported(std::string_view what) const;
  // For a value of the attribute that is wrong or has no translation.
  Array Refuse(std::string_view name) const;

 private:
  std::vector<std::string_view> items(std::string_view name) const;

  Emitter& emitter_;
  const Symbol& symbol_;
  const Symbol::Node& node_;
  std::vector<Array> inputs_;
};

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_CALL_H_
