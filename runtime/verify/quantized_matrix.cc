#include "ferry/runtime/verify/quantized_matrix.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ferry/core/tensor/half.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry::verify {
namespace {

// Reads integers of at most 8 bits.
struct CodeReader {
  explicit CodeReader(const QuantizedMatrix::Part& part)
      : bytes(reinterpret_cast<const uint8_t*>(part.bytes.data())),
        bits(BitsOf(part.dtype)),
        sign(IsUnsigned(part.dtype) ? 0 : 1 << (bits - 1)) {}

  int operator[](int64_t offset) const {
    const int64_t bit = offset * bits;
    return ((bytes[bit >> 3] >> (bit & 7) & ((1 << bits) - 1)) ^ sign) - sign;
  }

  const uint8_t* bytes;
  int bits, sign;
};

}  // namespace

QuantizedMatrix::Part QuantizedMatrix::Part::Of(const HostTensor& tensor) {
  const HostTensor known =
      IsInteger(tensor.dtype()) && SizeOf(tensor.dtype()) == 1 ? tensor
      : tensor.dtype() == DType::kF16                          ? tensor
                                      : tensor.Cast(DType::kF32);
  Part part = {known.bytes(), known.dtype(), known.strides()};
  for (int axis = 0; axis < known.rank(); ++axis) {
    if (known.shape()[axis] == 1) part.strides[axis] = 0;
  }
  return part;
}

float QuantizedMatrix::Part::At(int64_t offset) const {
  if (dtype == DType::kF32)
    return LoadUnaligned<float>(bytes.data() + offset * sizeof(float));
  if (dtype == DType::kF16) {
    return static_cast<float>(
        LoadUnaligned<Float16>(bytes.data() + offset * sizeof(Float16)));
  }
  return dtype == DType::kUnknown
             ? if_absent
             : static_cast<float>(CodeReader(*this)[offset]);
}

QuantizedMatrix::QuantizedMatrix(Dims shape, int row_axis, Part codes,
                                 Part scales, Part zero_points, int block_axis,
                                 int64_t block)
    : shape_(std::move(shape)),
      row_axis_(row_axis),
      codes_(std::move(codes)),
      scales_(std::move(scales)),
      zero_points_(std::move(zero_points)),
      block_axis_(block_axis),
      block_(block) {
  for (Part* part : {&codes_, &scales_, &zero_points_})
    part->strides.resize(shape_.size());
  // The innermost axis along which the scales vary decides.
  int64_t shared = 0;
  for (int axis = static_cast<int>(shape_.size()); axis-- > 0;) {
    if (axis == row_axis_) continue;
    const int64_t inner = std::exchange(columns_, columns_ * shape_[axis]);
    if (shared != 0 ||
        (scales_.strides[axis] == 0 && zero_points_.strides[axis] == 0))
      continue;
    const bool in_blocks = axis == block_axis_ &&
                           (shape_.size() == 2 || shape_[axis] % block_ == 0);
    shared = inner * (in_blocks ? block_ : 1);
  }
  row_block_ = std::max<int64_t>(shared != 0 ? shared : columns_, 1);
}

int64_t QuantizedMatrix::Offset(const Part& part, int axis,
                                int64_t index) const {
  const bool in_blocks = axis == block_axis_ && &part != &codes_;
  return (in_blocks ? index / block_ : index) * part.strides[axis];
}

int64_t QuantizedMatrix::ColumnOffset(const Part& part, int64_t column) const {
  int64_t offset = 0;
  for (int axis = static_cast<int>(shape_.size()); axis-- > 0;) {
    if (axis == row_axis_) continue;
    offset += Offset(part, axis, column % shape_[axis]);
    column /= shape_[axis];
  }
  return offset;
}

QuantizedMatrix::Element QuantizedMatrix::At(int64_t row,
                                             int64_t column) const {
  const auto of = [&](const Part& part) {
    return part.At(Offset(part, row_axis_, row) + ColumnOffset(part, column));
  };
  return {of(codes_), of(scales_), of(zero_points_)};
}

HostTensor QuantizedMatrix::DecodeCodes(int64_t first, int64_t count) const {
  const CodeReader codes(codes_);
  HostTensor result = HostTensor::Uninitialized(
      codes.sign != 0 ? DType::kI8 : DType::kU8, {count, columns_});
  const int64_t step = codes_.strides[row_axis_];
  Dims offsets(columns_);
  bool consecutive = true;
  for (int64_t column = 0; column < columns_; ++column) {
    offsets[column] = ColumnOffset(codes_, column);
    consecutive &= offsets[column] == column;
  }
  // In bands, so that a transposed matrix is read once.
  const int64_t band = consecutive ? columns_ : 64;
  for (int64_t left = 0; left < columns_; left += band) {
    const int64_t width = std::min(band, columns_ - left);
    for (int64_t row = 0; row < count; ++row) {
      char* const out = result.bytes().mutable_data() + row * columns_ + left;
      const int64_t start = (first + row) * step;
      int64_t done = 0;
      if (consecutive && codes.bits == 8) {
        std::memcpy(out, codes.bytes + start, done = width);
      } else if (consecutive && codes_.dtype == DType::kU4 && start % 2 == 0) {
        for (const uint8_t* pair = codes.bytes + start / 2; done + 2 <= width;
             done += 2, ++pair) {
          const auto both = static_cast<uint16_t>((*pair | *pair << 4) & 0xF0F);
          std::memcpy(out + done, &both, sizeof both);
        }
      }
      for (const int64_t* const at = &offsets[left]; done < width; ++done)
        out[done] = static_cast<char>(codes[start + at[done]]);
    }
  }
  return result;
}

HostTensor QuantizedMatrix::DecodeBlocks(const Part& part, int64_t first,
                                         int64_t count) const {
  Dims offsets;
  for (int64_t column = 0; column < columns_; column += row_block_)
    offsets.push_back(ColumnOffset(part, column));
  HostTensor result =
      HostTensor::Uninitialized(DType::kF32, {count, std::ssize(offsets)});
  auto* out = reinterpret_cast<float*>(result.bytes().mutable_data());
  const auto read = [&](const auto& at) {
    for (int64_t row = first; row < first + count; ++row) {
      const int64_t start = Offset(part, row_axis_, row);
      for (const int64_t offset : offsets)
        *out++ = static_cast<float>(at(start + offset));
    }
  };
  if (IsInteger(part.dtype)) {
    read([codes = CodeReader(part)](int64_t i) { return codes[i]; });
  } else {
    read([&](int64_t i) { return part.At(i); });
  }
  return result;
}

QuantizedRows QuantizedMatrix::Decode(int64_t first, int64_t count) const {
  QuantizedRows decoded = {DecodeCodes(first, count),
                           DecodeBlocks(scales_, first, count),
                           DecodeBlocks(zero_points_, first, count)};
  Evict();
  return decoded;
}

void QuantizedMatrix::Evict() const {
  for (const Part* part : {&codes_, &scales_, &zero_points_})
    part->bytes.Evict();
}

}  // namespace ferry::verify
