#include "ferry/core/io/storage.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ferry {
namespace {

constexpr size_t kMaxRank = 64;
// With strides of 0, a few bytes can stand for a tensor of any size, which
// would then have to be compared and written in full.
constexpr int64_t kMaxExpandedElements = int64_t{1} << 28;
// A tensor up to this size may be printed, or decide a shape or a branch.
constexpr size_t kAlwaysCheckedBytes = 64 << 10;

thread_local int unchecked_scopes = 0;

}  // namespace

UncheckedWeights::UncheckedWeights() { ++unchecked_scopes; }
UncheckedWeights::~UncheckedWeights() { --unchecked_scopes; }

absl::StatusOr<Bytes> ReadStorage(ZipArchive& archive, std::string_view name) {
  if (unchecked_scopes > 0) {
    absl::StatusOr<Bytes> storage = archive.ReadNested(name);
    if (!storage.ok() || storage->size() > kAlwaysCheckedBytes) return storage;
  }
  return archive.Read(name);
}

absl::Status CheckByteOrder(ZipArchive& archive) {
  const absl::StatusOr<Bytes> order = archive.Read("byteorder");
  if (!order.ok() || order->view() == "little") return absl::OkStatus();
  return absl::UnimplementedError(
      "the tensors were saved on a big-endian machine");
}

absl::StatusOr<HostTensor> ViewOfStorage(std::string_view name, DType dtype,
                                         const Dims& shape, const Dims& strides,
                                         int64_t offset, const Bytes& storage) {
  if (shape.size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has more than ", kMaxRank, " axes"));
  }
  std::optional<HostTensor> tensor =
      HostTensor::View(dtype, shape, strides, offset, storage);
  if (!tensor) {
    return absl::DataLossError(
        absl::StrCat(name, " reaches outside its storage"));
  }
  const int64_t stored = std::ssize(storage) / SizeOf(dtype);
  if (tensor->numel() > std::max(stored, kMaxExpandedElements)) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " expands a storage of ", stored, " elements to ",
        tensor->numel(), ", and the limit is ", kMaxExpandedElements));
  }
  return *std::move(tensor);
}

}  // namespace ferry
