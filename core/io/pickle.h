#ifndef FERRY_CORE_IO_PICKLE_H_
#define FERRY_CORE_IO_PICKLE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

// A Python value as plain data. Values may be shared, and may form cycles.
struct PickleValue {
  enum class Kind : uint8_t {
    kNone,  // Also a call that is ignored; `text` then names its function.
    kBool,
    kInt,
    kFloat,
    kString,
    kTuple,
    kList,
    kDict,     // `items` alternates keys and values.
    kGlobal,   // `text` is the dotted name.
    kStorage,  // `tensor` holds all its bytes; `text` is its key. If it is
               // quantized, `integer` is the bits of an element.
    kTensor,   // `integer` is its requires_grad.
    kRecord,   // An instance of the class `text`; `items` is its arguments and
               // state.
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<PickleValue*> items;
  HostTensor tensor;
  int64_t offset = 0;  // Of a tensor in its storage.
};

// The values of one pickle. Moving it keeps pointers to them valid.
struct Pickle {
  std::deque<PickleValue> values;
  PickleValue* root = nullptr;
  size_t size = 0;  // How many bytes of the data it took.
};

struct PickleOptions {
  // Gives the bytes of the tensor storage with this key.
  std::function<absl::StatusOr<Bytes>(std::string_view key)> storage;
  // Whether instances of a class may appear, as inert records. None may if
  // unset.
  std::function<bool(std::string_view name)> allows_class;
  // Whether a call of such a class, as an enum is pickled, is a record too.
  bool has_enums = false;
};

// Reads a pickle that PyTorch wrote. Nothing in it is ever called: the globals
// that describe tensors and containers are understood, and any other is
// refused.
absl::StatusOr<Pickle> ReadPickle(std::string_view data,
                                  const PickleOptions& options);

}  // namespace ferry

#endif  // FERRY_CORE_IO_PICKLE_H_
