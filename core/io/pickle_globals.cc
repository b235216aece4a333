#include "ferry/core/io/pickle_globals.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/storage.h"

namespace ferry {
namespace {

using Kind = PickleValue::Kind;

enum class GlobalKind : uint8_t {
  kTensor,
  kFirstArgument,
  kDict,
  kIgnored,
  kNoData
};

constexpr std::pair<std::string_view, GlobalKind> kFunctions[] = {
    {"collections.OrderedDict", GlobalKind::kDict},
    {"torch.Size", GlobalKind::kFirstArgument},
    {"torch._export.serde.serialize._reconstruct_fake_tensor",
     GlobalKind::kNoData},
    {"torch._utils._rebuild_meta_tensor_no_storage", GlobalKind::kNoData},
    {"torch._utils._rebuild_parameter", GlobalKind::kFirstArgument},
    {"torch._utils._rebuild_parameter_with_state", GlobalKind::kFirstArgument},
    {"torch._utils._rebuild_tensor_v2", GlobalKind::kTensor},
    {"torch._utils._rebuild_tensor_v3", GlobalKind::kTensor},
    {"torch.device", GlobalKind::kIgnored},
    {"torch.jit._pickle.build_boollist", GlobalKind::kFirstArgument},
    {"torch.jit._pickle.build_doublelist", GlobalKind::kFirstArgument},
    {"torch.jit._pickle.build_intlist", GlobalKind::kFirstArgument},
    {"torch.jit._pickle.build_tensorlist", GlobalKind::kFirstArgument},
    {"torch.jit._pickle.restore_type_tag", GlobalKind::kFirstArgument},
    // torch.export.Dim markers and the like are set on a tensor as attributes.
    {"__builtin__.set", GlobalKind::kIgnored},
    {"torch.Tensor", GlobalKind::kIgnored},
    {"torch._tensor._rebuild_from_type_v2", GlobalKind::kIgnored},
};

constexpr std::pair<std::string_view, DType> kElementTypes[] = {
    {"BFloat16Storage", DType::kBF16},
    {"BoolStorage", DType::kBool},
    {"ByteStorage", DType::kU8},
    {"CharStorage", DType::kI8},
    {"ComplexDoubleStorage", DType::kC128},
    {"ComplexFloatStorage", DType::kC64},
    {"DoubleStorage", DType::kF64},
    {"Float8_e4m3fnStorage", DType::kF8E4M3},
    {"Float8_e4m3fnuzStorage", DType::kF8E4M3Uz},
    {"Float8_e5m2Storage", DType::kF8E5M2},
    {"Float8_e5m2fnuzStorage", DType::kF8E5M2Uz},
    {"FloatStorage", DType::kF32},
    {"HalfStorage", DType::kF16},
    {"IntStorage", DType::kI32},
    {"LongStorage", DType::kI64},
    {"ShortStorage", DType::kI16},
    {"storage.UntypedStorage", DType::kU8}};

struct QuantizedStorage {
  std::string_view name;
  DType dtype;
  int bits;
};

constexpr QuantizedStorage kQuantizedStorages[] = {
    {"torch.QInt32Storage", DType::kI32, 32},
    {"torch.QInt8Storage", DType::kI8, 8},
    {"torch.QUInt4x2Storage", DType::kU8, 4},
    {"torch.QUInt8Storage", DType::kU8, 8}};

// Of another class, the bits are 0.
QuantizedStorage QuantizedStorageNamed(std::string_view name) {
  for (const QuantizedStorage& storage : kQuantizedStorages) {
    if (storage.name == name) return storage;
  }
  return {};
}

// For the name of a storage class or of a dtype.
std::optional<DType> ElementType(std::string_view name) {
  if (const QuantizedStorage codes = QuantizedStorageNamed(name); codes.bits)
    return codes.dtype;
  if (!absl::ConsumePrefix(&name, "torch.")) return std::nullopt;
  for (const auto& [known, dtype] : kElementTypes) {
    if (known == name) return dtype;
  }
  return DTypeFromName(name);
}

std::optional<GlobalKind> MeaningOf(std::string_view name) {
  for (const auto& [known, meaning] : kFunctions) {
    if (known == name) return meaning;
  }
  return std::nullopt;
}

std::optional<Dims> IntsOf(const PickleValue& tuple) {
  Dims ints;
  for (const PickleValue* item : tuple.items) {
    if (item->kind != Kind::kInt) return std::nullopt;
    ints.push_back(item->integer);
  }
  return ints;
}

// The arguments are: storage, offset, sizes, strides, requires_grad, hooks, and
// then a dtype or metadata.
absl::Status RebuildTensor(const std::vector<PickleValue*>& args,
                           PickleValue& result) {
  if (args.size() < 4 || args[0]->kind != Kind::kStorage ||
      args[0]->integer != 0) {
    return absl::InvalidArgumentError("a pickled tensor has no storage");
  }
  if (args.size() > 6 && args.back()->kind == Kind::kDict &&
      !args.back()->items.empty()) {
    return absl::UnimplementedError(
        "a pickled tensor is a negated or conjugated view");
  }
  const HostTensor& storage = args[0]->tensor;
  const auto named =
      args.size() > 6 ? ElementType(args[6]->text) : std::nullopt;
  const std::optional<Dims> shape = IntsOf(*args[2]),
                            strides = IntsOf(*args[3]);
  if (!shape || !strides) {
    return absl::InvalidArgumentError(
        "a pickled tensor has sizes or strides that are not integers");
  }
  FERRY_ASSIGN_OR_RETURN(
      HostTensor tensor,
      ViewOfStorage("a pickled tensor", named.value_or(storage.dtype()), *shape,
                    *strides, args[1]->integer, storage.bytes()));
  result = {.kind = Kind::kTensor,
            .integer = args.size() > 4 ? args[4]->integer : 0,
            .tensor = std::move(tensor),
            .offset = args[1]->integer};
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckGlobal(std::string_view name) {
  if (MeaningOf(name) || ElementType(name)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the pickle names ", name,
                   ", which is not plain tensor data; nothing in it was run"));
}

absl::Status ApplyGlobal(std::string_view name, const PickleValue& args,
                         PickleValue& result) {
  FERRY_RETURN_IF_ERROR(CheckGlobal(name));
  const std::vector<PickleValue*>& items = args.items;
  // A plain tensor with attributes: the function, the class, its arguments,
  // state.
  if (name == "torch._tensor._rebuild_from_type_v2" && items.size() == 4 &&
      MeaningOf(items[0]->text) == GlobalKind::kTensor) {
    return RebuildTensor(items[2]->items, result);
  }
  // A subclass that wraps tensors, where the options admit its function.
  if (name == "torch._tensor._rebuild_from_type_v2" && items.size() == 4 &&
      items[0]->kind == Kind::kGlobal &&
      items[0]->text == "torch._utils._rebuild_wrapper_subclass") {
    result = {.kind = Kind::kRecord,
              .text = items[1]->text,
              .items = {items[0], items[3]}};
    return absl::OkStatus();
  }
  switch (MeaningOf(name).value_or(GlobalKind::kIgnored)) {
    case GlobalKind::kTensor:
      return RebuildTensor(items, result);
    case GlobalKind::kFirstArgument:
      if (!items.empty()) result = *items[0];
      break;
    case GlobalKind::kDict:
      result.kind = Kind::kDict;
      // Python 2 passed the entries as a list of pairs.
      if (items.empty()) break;
      for (const PickleValue* pair : items[0]->items) {
        if (pair->items.size() == 2)
          result.items.insert(result.items.end(), pair->items.begin(),
                              pair->items.end());
      }
      break;
    case GlobalKind::kIgnored:
      result.text = name;
      break;
    case GlobalKind::kNoData:
      return WithCause(absl::FailedPreconditionError("a tensor has no data"),
                       Cause::kTensorHasNoData);
  }
  return absl::OkStatus();
}

absl::Status LoadStorage(const PickleValue& id, const PickleOptions& options,
                         PickleValue& result) {
  // ("storage", class, key, device, element count)
  const std::optional<DType> dtype =
      id.items.size() >= 3 && id.items[0]->text == "storage"
          ? ElementType(id.items[1]->text)
          : std::nullopt;
  if (!dtype || SizeOf(*dtype) == 0 || !options.storage) {
    return absl::InvalidArgumentError(
        "the pickle refers to something other than a storage");
  }
  FERRY_ASSIGN_OR_RETURN(const Bytes bytes, options.storage(id.items[2]->text));
  const int64_t count = bytes.size() / SizeOf(*dtype);
  result = {.kind = Kind::kStorage,
            .integer = QuantizedStorageNamed(id.items[1]->text).bits,
            .text = id.items[2]->text,
            .tensor = HostTensor::View(*dtype, {count}, {1}, 0, bytes)
                          .value_or(HostTensor())};
  return absl::OkStatus();
}

}  // namespace ferry
