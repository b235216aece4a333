#include "ferry/core/models/packed_weights.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/type.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry::models {
namespace {

using Format = Packing::Format;

int64_t WordsFor(int64_t codes, int bits) { return (codes * bits + 31) / 32; }

// Reads the codes of a matrix of words.
class PackedMatrix {
 public:
  PackedMatrix(const HostTensor& words, const Packing& packing)
      : words_(words.Dense()),
        width_(words.shape()[1]),
        bits_(packing.bits),
        interleaves_(packing.format == Format::kAwq) {}

  // Where a word holds neighbours in a row. AWQ's has the even ones first.
  uint8_t AlongRow(int64_t row, int64_t column) const {
    const int64_t bit = column * bits_;
    return Field(
        row, bit / 32,
        interleaves_ ? column % 2 * 16 + column % 8 / 2 * 4 : bit % 32);
  }
  // Where it holds neighbours in a column.
  uint8_t AlongColumn(int64_t row, int64_t column) const {
    return Field(row * bits_ / 32, column, row * bits_ % 32);
  }

 private:
  uint8_t Field(int64_t row, int64_t column, int64_t shift) const {
    const auto word = LoadUnaligned<uint32_t>(words_.bytes().data() +
                                              (row * width_ + column) * 4);
    return word >> shift & ((1 << bits_) - 1);
  }

  HostTensor words_;
  int64_t width_;
  int bits_;
  bool interleaves_;
};

// The inputs, sorted by their group.
absl::StatusOr<Dims> InputsByGroup(const HostTensor* groups, int64_t in,
                                   int64_t size) {
  Dims inputs = AxisRange(0, in);
  if (groups == nullptr) return inputs;
  const Dims group_of = groups->ToInts();
  std::ranges::stable_sort(inputs, {}, [&](int64_t i) { return group_of[i]; });
  for (int64_t i = 0; i < in; ++i) {
    if (group_of[inputs[i]] != i / size)
      return Invalid("g_idx does not put ", size, " inputs in each group");
  }
  return inputs;
}

absl::StatusOr<HostTensor> UnpackZeros(const Packing& packing,
                                       const HostTensor& words, int64_t out) {
  const int64_t groups = words.shape()[0];
  const PackedMatrix packed(words, packing);
  const HostTensor zeros = HostTensor::Uninitialized(DType::kU8, {out, groups});
  const int offset = packing.format == Format::kGptq ? 1 : 0;
  char* to = zeros.bytes().mutable_data();
  for (int64_t row = 0; row < out; ++row) {
    for (int64_t group = 0; group < groups; ++group) {
      const int zero = packed.AlongRow(group, row) + offset;
      if (zero >> packing.bits != 0) {
        return absl::UnimplementedError(
            "a zero point in qzeros overflows, which GPTQ's loaders read in "
            "different ways; save the model in the format gptq_v2");
      }
      *to++ = static_cast<char>(zero);
    }
  }
  words.bytes().Evict();
  return Spill(zeros);
}

}  // namespace

Dims Packing::CodesShape(int64_t in, int64_t out) const {
  return format == Format::kAwq ? Dims{in, WordsFor(out, bits)}
                                : Dims{WordsFor(in, bits), out};
}

Dims Packing::ZerosShape(int64_t in, int64_t out) const {
  return {Groups(in), WordsFor(out, bits)};
}

absl::StatusOr<std::optional<Packing>> ReadPacking(const Config& quantization,
                                                   const std::string& folder) {
  if (!quantization.is_set()) return std::nullopt;
  const auto lower = [](const Config& setting, std::string_view fallback) {
    return absl::AsciiStrToLower(setting.Text(fallback));
  };
  const auto require = [](const Config& setting, bool holds) {
    if (!holds) setting.Unsupported();
  };
  const std::string method =
      lower(quantization["quant_method"], "an unnamed method");
  const bool awq = method == "awq";
  // Python's capture is no way out, so these errors do not point to it.
  const auto refuse = [&](std::string_view cause) {
    return absl::UnimplementedError(absl::StrCat(
        cause, "\n  Export the checkpoint that it was made from."));
  };
  if (!awq && method != "gptq") {
    return refuse(absl::StrCat(folder, " is quantized with ", method,
                               " (quantization_config), but Ferry reads only "
                               "gptq and awq"));
  }
  const Config format =
      quantization.Either({awq ? "version" : "checkpoint_format", "format"});
  const std::string layout = lower(format, awq ? "gemm" : "gptq");
  require(format,
          awq ? layout == "gemm" : layout == "gptq" || layout == "gptq_v2");
  const int64_t bits = quantization["bits"].Integer(awq ? 4 : 0),
                group = quantization["group_size"].Integer(128);
  require(quantization["bits"],
          bits == 4 || (!awq && (bits == 2 || bits == 8)));
  if (group != -1 && group <= 0)
    quantization["group_size"].Reject("must be positive, or -1");
  require(quantization["zero_point"], quantization["zero_point"].Flag(true));
  require(quantization["is_marlin_format"],
          !quantization["is_marlin_format"].Flag(false));
  require(quantization["backend"],
          lower(quantization["backend"], "") != "llm-awq");
  require(quantization["pack_dtype"],
          lower(quantization["pack_dtype"], "int32") == "int32");
  // These give layers settings of their own, or change what they compute.
  for (const std::string_view key : {"adapter", "dynamic", "rotation"})
    require(quantization[key], !quantization[key].is_set());
  if (!quantization.status().ok())
    return refuse(quantization.status().message());
  return Packing{.format = awq                ? Format::kAwq
                           : layout == "gptq" ? Format::kGptq
                                              : Format::kGptqV2,
                 .bits = static_cast<int>(bits),
                 .group = group,
                 .reorders = !awq && quantization["desc_act"].Flag(false)};
}

absl::StatusOr<UnpackedLayer> Unpack(const Packing& packing, int64_t in,
                                     int64_t out, const HostTensor& codes,
                                     const HostTensor& zeros,
                                     const HostTensor* groups) {
  UnpackedLayer layer;
  FERRY_ASSIGN_OR_RETURN(layer.zeros, UnpackZeros(packing, zeros, out));
  FERRY_ASSIGN_OR_RETURN(const Dims inputs,
                         InputsByGroup(groups, in, packing.GroupSize(in)));
  if (!std::ranges::is_sorted(inputs))
    layer.inputs = HostTensor::FromInts(DType::kI64, {in}, inputs);
  const int64_t width = packing.Groups(in) * packing.GroupSize(in);
  const HostTensor bytes = HostTensor::Uninitialized(DType::kU8, {out, width});
  char* const to = bytes.bytes().mutable_data();
  std::memset(to, 0, bytes.byte_size());
  const PackedMatrix packed(codes, packing);
  const bool by_rows = packing.format == Format::kAwq;
  // The file has a row for each input. Tiles keep both sides in the cache.
  constexpr int64_t kTile = 64;
  for (int64_t left = 0; left < in; left += kTile) {
    const int64_t right = std::min(left + kTile, in);
    for (int64_t row = 0; row < out; ++row) {
      for (int64_t column = left; column < right; ++column) {
        to[row * width + column] = static_cast<char>(
            by_rows ? packed.AlongRow(inputs[column], row)
                    : packed.AlongColumn(inputs[column], row));
      }
    }
  }
  codes.bytes().Evict();
  FERRY_ASSIGN_OR_RETURN(layer.codes, Spill(bytes));
  return layer;
}

}  // namespace ferry::models
