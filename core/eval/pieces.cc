#include "ferry/core/eval/pieces.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/base/no_destructor.h"
#include "ferry/core/eval/float_routines.h"

namespace ferry::eval {
namespace {

constexpr int64_t kPieceElements = 2048;

HostTensor Part(const HostTensor& dense, int64_t first, int64_t count) {
  return *HostTensor::View(dense.dtype(), {count}, {1}, first, dense.bytes());
}

void WritePiece(const Invocation& call, std::span<double> values,
                const HostTensor& result, int64_t first) {
  if (call.before_rounding && IsFloat(call.dtype)) call.before_rounding(values);
  char* const to = result.bytes().mutable_data() + first * SizeOf(call.dtype);
  if (call.dtype == DType::kF32) {
    return Floats().narrow(values.data(), reinterpret_cast<float*>(to),
                           std::ssize(values));
  }
  const HostTensor part =
      HostTensor::FromDoubles(call.dtype, {std::ssize(values)}, values);
  std::memcpy(to, part.bytes().data(), part.byte_size());
}

}  // namespace

ThreadPool& Threads() {
  static absl::NoDestructor<ThreadPool> threads(0);
  return *threads;
}

HostTensor DenseAndAligned(const HostTensor& x) {
  const auto address = reinterpret_cast<uintptr_t>(x.bytes().data());
  return x.is_dense() && address % SizeOf(x.dtype()) == 0 ? x : x.Copy();
}

void AddToEachRow(const HostTensor& dense, const HostTensor& row) {
  const HostTensor addend = DenseAndAligned(row);
  auto* const sums = reinterpret_cast<float*>(dense.bytes().mutable_data());
  const int64_t count = dense.numel(), length = row.numel();
  for (int64_t at = 0; at < count; at += length) {
    Floats().add(sums + at,
                 reinterpret_cast<const float*>(addend.bytes().data()), length);
  }
}

void ReadPiece(const HostTensor& dense, int64_t first,
               std::span<double> values) {
  const char* const data = dense.bytes().data();
  if (dense.dtype() == DType::kF32 &&
      reinterpret_cast<uintptr_t>(data) % alignof(float) == 0) {
    return Floats().widen(reinterpret_cast<const float*>(data) + first,
                          values.data(), std::ssize(values));
  }
  std::ranges::copy(Part(dense, first, std::ssize(values)).ToDoubles(),
                    values.begin());
}

HostTensor ChangePieces(
    const Invocation& call, const HostTensor& x, int64_t run,
    absl::FunctionRef<void(int64_t, std::span<double>)> change) {
  const HostTensor dense = x.Dense();
  HostTensor result = HostTensor::Uninitialized(call.dtype, call.shape);
  const int64_t count = dense.numel();
  if (count == 0) return result;
  const int64_t piece =
      std::min(std::max<int64_t>(kPieceElements / run, 1) * run, count);
  const auto change_pieces = [&](int64_t begin, int64_t end) {
    std::vector<double> buffer(piece);
    for (int64_t first = begin * piece; first < end * piece; first += piece) {
      const std::span<double> values(buffer.data(),
                                     std::min(piece, count - first));
      ReadPiece(dense, first, values);
      change(first, values);
      WritePiece(call, values, result, first);
    }
  };
  // A small tensor does not even start the threads.
  const int64_t pieces = (count + piece - 1) / piece;
  if (pieces == 1) {
    change_pieces(0, 1);
  } else {
    Threads().ForRanges(pieces, 2 * piece, change_pieces);
  }
  return result;
}

}  // namespace ferry::eval
