#include "ferry/core/frontends/torchscript/saved_quantized.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/torchscript/quantized_tensor.h"
#include "ferry/core/io/storage.h"

namespace ferry::torchscript {
namespace {

constexpr std::string_view kRebuildQuantized = "torch._utils._rebuild_qtensor",
                           kPerTensor = "torch.per_tensor_affine",
                           kPerChannel = "torch.per_channel_affine",
                           kPerRow = "torch.per_channel_affine_float_qparams";

absl::Status Damaged(std::string_view problem) {
  return absl::InvalidArgumentError(problem);
}

absl::StatusOr<Dims> PickledSizes(const PickleValue& tuple) {
  Dims sizes;
  for (const PickleValue* item : tuple.items) {
    if (item->kind != PickleValue::Kind::kInt)
      return Damaged("its sizes or strides are not integers");
    sizes.push_back(item->integer);
  }
  return sizes;
}

// The earlier of two codes is in the low bits of their byte.
absl::StatusOr<HostTensor> WidenedNibbles(const Bytes& storage,
                                          const Dims& shape,
                                          const Dims& strides, int64_t offset) {
  const std::optional<int64_t> count = CountElements(shape);
  if (!count || *count > 2 * static_cast<int64_t>(storage.size()))
    return Damaged("it has more elements than its storage");
  if (offset != 0 || strides != DenseStrides(shape))
    return absl::UnimplementedError("it is a view of 4-bit codes");
  std::string codes(*count, 0);
  for (int64_t i = 0; i < *count; ++i)
    codes[i] = static_cast<char>(storage.view()[i / 2] >> (i % 2 * 4) & 15);
  return ViewOfStorage("it", DType::kU8, shape, strides, 0,
                       Bytes::CopyOf(codes));
}

// The arguments are: storage, offset, sizes, strides, and the quantizer.
absl::StatusOr<HostTensor> SavedCodes(const std::vector<PickleValue*>& args) {
  if (args.size() < 5 || args[0]->kind != PickleValue::Kind::kStorage ||
      args[0]->integer == 0) {
    return Damaged("it has no quantized storage");
  }
  const HostTensor& storage = args[0]->tensor;
  FERRY_ASSIGN_OR_RETURN(const Dims shape, PickledSizes(*args[2]));
  FERRY_ASSIGN_OR_RETURN(const Dims strides, PickledSizes(*args[3]));
  if (args[0]->integer == 4)
    return WidenedNibbles(storage.bytes(), shape, strides, args[1]->integer);
  return ViewOfStorage("it", storage.dtype(), shape, strides, args[1]->integer,
                       storage.bytes());
}

absl::Status CheckChannels(const HostTensor& codes, const HostTensor& scales,
                           const HostTensor& zeros, int64_t axis) {
  if (axis < 0 || axis >= codes.rank())
    return Damaged("it lacks the axis of its scales");
  for (const HostTensor& part : {scales, zeros}) {
    if (part.shape() != Dims{codes.shape()[axis]} || !part.is_dense() ||
        !IsArithmetic(part.dtype())) {
      return Damaged("it needs a scale and a zero point for each channel");
    }
  }
  // A row of a table is never divided by its scale.
  if (IsFloat(zeros.dtype())) return absl::OkStatus();
  if (!IsFloat(scales.dtype()) ||
      !std::ranges::all_of(scales.ToDoubles(), [](double scale) {
        return scale > 0 && scale <= std::numeric_limits<float>::max();
      })) {
    return Damaged("its scales are not all positive and finite");
  }
  if (!std::ranges::all_of(zeros.ToInts(), [&](int64_t zero) {
        return zero >= LowestInteger(codes.dtype()) &&
               zero <= HighestInteger(codes.dtype());
      })) {
    return Damaged("its zero points do not fit its type");
  }
  return absl::OkStatus();
}

absl::StatusOr<Datum> Rebuilt(Machine& machine,
                              const std::vector<PickleValue*>& args,
                              const std::string& path) {
  using Saved = PickleValue::Kind;
  FERRY_ASSIGN_OR_RETURN(const HostTensor codes, SavedCodes(args));
  Recorder& recorder = machine.recorder();
  const std::vector<PickleValue*>& quantizer = args[4]->items;
  Grid grid = {codes.dtype()};
  std::string_view type;
  if (quantizer.size() == 3 && quantizer[0]->text == kPerTensor &&
      quantizer[1]->kind == Saved::kFloat &&
      quantizer[2]->kind == Saved::kInt) {
    grid.scale = Datum::Number(quantizer[1]->real);
    grid.zero_point = Datum::Number(quantizer[2]->integer);
  } else if (quantizer.size() == 4 &&
             IsOneOf(quantizer[0]->text, {kPerChannel, kPerRow}) &&
             quantizer[3]->kind == Saved::kInt) {
    const HostTensor &scales = quantizer[1]->tensor,
                     &zeros = quantizer[2]->tensor;
    FERRY_RETURN_IF_ERROR(
        CheckChannels(codes, scales, zeros, quantizer[3]->integer));
    grid.scale = Datum::Tensor(recorder.Constant(scales, path + ".scale"));
    grid.zero_point =
        Datum::Tensor(recorder.Constant(zeros, path + ".zero_point"));
    grid.axis = Datum::Number(quantizer[3]->integer);
    if (IsFloat(zeros.dtype()))
      type = codes.dtype() == DType::kU8 ? kByteTable : "float zero points";
  } else {
    return Damaged("its scales and zero points have no known form");
  }
  if (args[0]->integer == 4) {
    type = kNibbleTable;
    machine.CountSteps(codes.numel() / 256);  // They are a copy.
  }
  if (codes.dtype() == DType::kI32) type = "qint32";
  Datum tensor = NewQuantized(machine, {recorder.Constant(codes, path), grid});
  FERRY_RETURN_IF_ERROR(machine.Catch());
  tensor.container->type = type;
  return tensor;
}

}  // namespace

bool DescribesQuantizedTensor(std::string_view global) {
  return IsOneOf(global, {kRebuildQuantized, kPerTensor, kPerChannel, kPerRow});
}

bool IsSavedQuantizedTensor(const PickleValue& value) {
  return value.kind == PickleValue::Kind::kRecord &&
         value.text == kRebuildQuantized && !value.items.empty();
}

Datum LoadQuantizedTensor(Machine& machine, const PickleValue& record,
                          const std::string& path) {
  if (!machine.ok()) return {};
  const absl::StatusOr<Datum> tensor =
      Rebuilt(machine, record.items[0]->items, path);
  if (!tensor.ok()) {
    machine.Update({tensor.status().code(),
                    absl::StrCat("cannot read the quantized tensor ", path,
                                 ": ", tensor.status().message())});
    return {};
  }
  return *tensor;
}

}  // namespace ferry::torchscript
