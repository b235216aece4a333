#include "ferry/runtime/verify/quantized_weights.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ferry/core/base/lists.h"
#include "ferry/runtime/packed_bytes.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

using onnx::NodeProto;
using MatrixPart = QuantizedMatrix::Part;

// How many nodes may lie between the parts of a weight and their use.
constexpr size_t kMaxChain = 24;

int64_t DividedUp(int64_t a, int64_t b) { return a == 0 ? 0 : (a - 1) / b + 1; }

bool IsCodeType(DType dtype) { return IsInteger(dtype) && BitsOf(dtype) <= 8; }

const std::string& InputOf(const NodeProto& node, int i) {
  static const std::string* const omitted = new std::string();
  return i < node.input_size() ? node.input(i) : *omitted;
}

// A stored tensor, or a number that stands for an omitted one.
struct StoredPart {
  int64_t numel() const { return *CountElements(shape); }
  // With its elements laid out as this shape, whose axes of size 1 broadcast.
  MatrixPart As(const Dims& layout) const {
    MatrixPart laid = part;
    if (numel() == 1) return laid;
    laid.strides = DenseStrides(layout);
    for (size_t axis = 0; axis < layout.size(); ++axis) {
      if (layout[axis] == 1) laid.strides[axis] = 0;
    }
    return laid;
  }
  bool Fits(const Dims& layout) const {
    return numel() == 1 || numel() == CountElements(layout);
  }

  MatrixPart part;
  Dims shape;
  std::string name;
};

class WeightLister {
 public:
  explicit WeightLister(ModelFile& file) : file_(file), definitions_(file) {
    ForEachNode(file, [&](const NodeProto& node) {
      for (const std::string& name : node.input()) {
        if (node.output_size() > 0) readers_[name].push_back(&node);
      }
    });
  }

  std::vector<QuantizedWeight> List() && {
    ForEachNode(file_, [&](const NodeProto& node) {
      const std::string& op = node.op_type();
      if (node.input_size() < 2 || node.output_size() == 0) return;
      if (op == "DequantizeLinear") AddDequantized(node);
      if (op == "MatMulInteger") AddIntegerProduct(node);
      if (op == "MatMulNBits") AddBlockProduct(node);
      if (op == "GatherBlockQuantized") AddBlockTable(node);
      if (op == "Gather") AddGathered(node);
    });
    return std::move(weights_);
  }

 private:
  using Found = std::optional<StoredPart>;

  // Goes back through nodes of these operators.
  std::string Origin(std::string name,
                     std::initializer_list<std::string_view> ops) const {
    for (size_t step = 0; step < kMaxChain; ++step) {
      const NodeProto* node = Producer(name);
      if (node == nullptr || std::ranges::count(ops, node->op_type()) == 0)
        break;
      name = InputOf(*node, 0);
    }
    return name;
  }

  const NodeProto* Producer(const std::string& name) const {
    const auto found = definitions_.nodes.find(name);
    return found == definitions_.nodes.end() || name.empty() ? nullptr
                                                             : found->second;
  }

  Found Load(const std::string& name) {
    const onnx::TensorProto* proto = definitions_.Stored(name);
    if (proto == nullptr) return std::nullopt;
    const DType dtype = DTypeFromOnnx(proto->data_type());
    if (!IsCodeType(dtype) && !IsArithmetic(dtype)) return std::nullopt;
    const absl::StatusOr<HostTensor> tensor =
        IsCodeType(dtype) ? runtime::PackedBytes(file_, *proto)
                          : file_.Tensor(*proto);
    if (!tensor.ok() || tensor->numel() == 0) return std::nullopt;
    MatrixPart part = MatrixPart::Of(*tensor);
    part.strides.clear();
    if (IsCodeType(dtype)) part.dtype = dtype;
    return StoredPart{part, {proto->dims().begin(), proto->dims().end()}, name};
  }

  Found Codes(const std::string& name) {
    Found codes = Load(Origin(name, {"Identity"}));
    return codes && IsCodeType(codes->part.dtype) && codes->shape.size() >= 2
               ? codes
               : std::nullopt;
  }

  Found Parameter(const std::string& name, float if_omitted) {
    if (name.empty()) return StoredPart{MatrixPart::All(if_omitted)};
    return Load(Origin(name, {"Cast", "Identity", "Reshape"}));
  }

  // For parts as DequantizeLinear takes them.
  bool Add(const NodeProto& node, const StoredPart& codes, const Found& scales,
           const Found& zeros, int row_axis, int64_t axis, int64_t block) {
    const Dims& shape = codes.shape;
    if (axis < 0) axis += std::ssize(shape);
    Dims grid = block > 0 ? shape : Dims(shape.size(), 1);
    if (axis >= 0 && axis < std::ssize(shape))
      grid[axis] = DividedUp(shape[axis], std::max<int64_t>(block, 1));
    if (!scales || !zeros || !scales->Fits(grid) || !zeros->Fits(grid))
      return false;
    Append(node, codes, *scales, *zeros,
           {shape, row_axis, codes.As(shape), scales->As(grid), zeros->As(grid),
            static_cast<int>(axis), std::max<int64_t>(block, 1)});
    return true;
  }

  void Append(const NodeProto& node, const StoredPart& codes,
              const StoredPart& scales, const StoredPart& zeros,
              QuantizedMatrix matrix) {
    weights_.push_back({node.name().empty() ? node.output(0) : node.name(),
                        node.op_type(), codes.name, std::move(matrix),
                        node.op_type().starts_with("Gather"), true, scales.name,
                        zeros.name});
  }

  void AddDequantized(const NodeProto& node) {
    const Found codes = Codes(node.input(0));
    if (!codes) return;
    const bool is_matrix = codes->shape.size() == 2;
    // What reads it tells its output channels from its inputs.
    bool transposed = false, by_columns = false, is_table = false;
    std::string value = node.output(0);
    for (size_t step = 0; step < kMaxChain && !readers_[value].empty();
         ++step) {
      const NodeProto& reader = *readers_[value].front();
      const std::string& op = reader.op_type();
      const bool second = InputOf(reader, 1) == value;
      is_table = op == "Gather";
      by_columns =
          op == "ConvTranspose" ||
          (is_matrix &&
           ((op == "MatMul" && second) ||
            (op == "Gemm" && second && IntAttribute(reader, "transB") == 0) ||
            (is_table && IntAttribute(reader, "axis") != 0)));
      if (op == "Transpose" && is_matrix) {
        transposed = !transposed;
      } else if (op != "Cast" && op != "Identity") {
        break;
      }
      value = reader.output(0);
    }
    if (Add(node, *codes, Parameter(node.input(1), 1),
            Parameter(InputOf(node, 2), 0), by_columns != transposed ? 1 : 0,
            IntAttribute(node, "axis", 1), IntAttribute(node, "block_size")))
      weights_.back().is_table = is_table;
  }

  // The stored factor of `name`, or of the product that gives it.
  Found StoredFactor(const std::string& name) {
    Found factor = Parameter(name, 1);
    const NodeProto* node = Producer(name);
    if (node == nullptr || node->op_type() != "Mul") return factor;
    for (const std::string& input : node->input()) {
      if (!factor) factor = Parameter(input, 1);
    }
    return factor;
  }

  void AddIntegerProduct(const NodeProto& node) {
    const Found codes = Codes(node.input(1));
    if (!codes || codes->shape.size() != 2) return;
    Found scales;
    std::string value = node.output(0);
    for (size_t step = 0;
         step < kMaxChain && !scales && !readers_[value].empty(); ++step) {
      const NodeProto& reader = *readers_[value].front();
      if (!IsOneOf(reader.op_type(), {"Cast", "Mul"})) break;
      if (reader.op_type() == "Mul")
        scales =
            StoredFactor(InputOf(reader, reader.input(0) == value ? 1 : 0));
      value = reader.output(0);
    }
    // With a fixed scale of the activations, the factor may hold that too.
    const bool has_scales = scales && scales->Fits({codes->shape[1]}) &&
                            definitions_.Stored(InputOf(node, 2)) == nullptr;
    if (Add(node, *codes, has_scales ? scales : Parameter("", 1),
            Parameter(InputOf(node, 3), 0), 1, 1, 0))
      weights_.back().has_scales = has_scales;
  }

  // Unsigned codes in rows of bytes, with the scales and zero points as inputs
  // 2 and 3.
  void AddPacked(const NodeProto& node, StoredPart codes, int64_t rows,
                 int64_t columns, int64_t bits, int64_t block) {
    if (rows < 1 || columns < 1 || block < 1 || codes.part.dtype != DType::kU8)
      return;
    const DType dtype = bits == 8   ? DType::kU8
                        : bits == 4 ? DType::kU4
                                    : DType::kU2;
    const int64_t per_byte = 8 / bits, blocks = DividedUp(columns, block),
                  row_codes = codes.numel() / rows * per_byte;
    const Found scales = Parameter(InputOf(node, 2), 1);
    Found zeros =
        Parameter(InputOf(node, 3), static_cast<float>(1 << (bits - 1)));
    if (row_codes < columns || !scales || !zeros ||
        !scales->Fits({rows, blocks}))
      return;
    MatrixPart zero_points = zeros->As({rows, blocks});
    if (zeros->part.dtype == DType::kU8) {
      const int64_t row_bytes = DividedUp(blocks, per_byte);
      if (zeros->numel() != rows * row_bytes) return;
      zero_points.dtype = dtype;
      zero_points.strides = {row_bytes * per_byte, blocks > 1 ? 1 : 0};
    } else if (!zeros->Fits({rows, blocks})) {
      return;
    }
    codes.part.dtype = dtype;
    codes.part.strides = {row_codes, 1};
    Append(node, codes, *scales, *zeros,
           {{rows, columns},
            0,
            codes.part,
            scales->As({rows, blocks}),
            zero_points,
            1,
            block});
  }

  static std::optional<int64_t> PackedBits(const NodeProto& node) {
    const int64_t bits = IntAttribute(node, "bits", 4);
    return bits == 2 || bits == 4 || bits == 8 ? std::optional(bits)
                                               : std::nullopt;
  }

  void AddBlockProduct(const NodeProto& node) {
    const Found codes = Load(Origin(node.input(1), {"Identity", "Reshape"}));
    const std::optional<int64_t> bits = PackedBits(node);
    if (!codes || !bits || !InputOf(node, 4).empty()) return;
    AddPacked(node, *codes, IntAttribute(node, "N"), IntAttribute(node, "K"),
              *bits, IntAttribute(node, "block_size"));
  }

  void AddBlockTable(const NodeProto& node) {
    const std::optional<int64_t> bits = PackedBits(node);
    const int64_t block = IntAttribute(node, "block_size", 128);
    // A tied table may have the shape that its product needs.
    const Found bytes = Load(Origin(node.input(0), {"Identity", "Reshape"}));
    if (!bits || !bytes || bytes->shape.size() < 2) return;
    if (bytes->part.dtype == DType::kU8) {
      const int64_t rows = bytes->shape[0];
      return AddPacked(node, *bytes, rows, bytes->numel() / rows * 8 / *bits,
                       *bits, block);
    }
    const Found codes = Codes(node.input(0));
    if (!codes) return;
    const int64_t rank = std::ssize(codes->shape),
                  axis = IntAttribute(node, "gather_axis");
    if (axis < -rank || axis >= rank) return;
    Add(node, *codes, Parameter(InputOf(node, 2), 1),
        Parameter(InputOf(node, 3), 0), static_cast<int>((axis + rank) % rank),
        IntAttribute(node, "quantize_axis", 1), block);
  }

  // The stored tensor of which `name` is the rows that `lookup` reads too.
  Found GatheredLike(const NodeProto& lookup, const std::string& name) {
    const NodeProto* node =
        Producer(Origin(name, {"Cast", "Expand", "Identity", "Reshape",
                               "Squeeze", "Transpose", "Unsqueeze"}));
    if (node == nullptr || node->op_type() != "Gather" ||
        InputOf(*node, 1) != lookup.input(1) ||
        node->input(0) == lookup.input(0))
      return std::nullopt;
    return Parameter(node->input(0), 0);
  }

  // What the nodes after a Gather of codes do to them.
  struct RowArithmetic {
    Found scales, zeros;
    bool splits_bytes = false;  // Into two codes each, the lower bits first.
    int64_t block = 0;          // If a node says so.
  };

  RowArithmetic ArithmeticAfter(const NodeProto& lookup) {
    RowArithmetic found = {.zeros = Parameter("", 0)};
    std::vector<std::string> values = {lookup.output(0)};
    for (size_t i = 0; i < std::min(values.size(), kMaxChain); ++i) {
      const std::string value = values[i];
      for (const NodeProto* reader : readers_[value]) {
        const std::string& op = reader->op_type();
        const bool first = reader->input(0) == value;
        if (op == "DequantizeLinear" && first) {
          const auto part = [&](const std::string& name) {
            Found rows = GatheredLike(lookup, name);
            if (rows) return rows;
            rows = Parameter(name, 0);
            return rows && rows->numel() == 1 ? rows : std::nullopt;
          };
          return {part(InputOf(*reader, 1)), part(InputOf(*reader, 2)),
                  found.splits_bytes, IntAttribute(*reader, "block_size")};
        }
        const Found other =
            GatheredLike(lookup, InputOf(*reader, first ? 1 : 0));
        if (op == "Mul" && other) {
          found.scales = other;
          return found;
        }
        if (op == "Sub" && !first) continue;  // Zero points are no codes.
        if (op == "Sub" && other) found.zeros = other;
        found.splits_bytes |= op == "Concat";
        if (IsOneOf(op, {"BitShift", "BitwiseAnd", "Cast", "Concat", "Div",
                         "Expand", "Floor", "Identity", "Mul", "Reshape",
                         "Squeeze", "Sub", "Transpose", "Unsqueeze"}))
          AddOnce(reader->output(0), values);
      }
    }
    return {};
  }

  void AddGathered(const NodeProto& node) {
    Found codes = Codes(node.input(0));
    if (!codes || codes->shape.size() != 2) return;
    const int row_axis = IntAttribute(node, "axis") % 2 != 0 ? 1 : 0;
    const auto [scales, zeros, splits_bytes, given_block] =
        ArithmeticAfter(node);
    if (!scales) return;
    if (splits_bytes) {
      if (row_axis != 0 || codes->part.dtype != DType::kU8) return;
      codes->part.dtype = DType::kU4;
      codes->shape[1] *= 2;
    }
    const int64_t blocks =
        std::max<int64_t>(scales->numel() / codes->shape[row_axis], 1);
    Add(node, *codes, scales, zeros, row_axis, 1 - row_axis,
        given_block > 0 ? given_block
                        : DividedUp(codes->shape[1 - row_axis], blocks));
  }

  ModelFile& file_;
  const Definitions definitions_;
  std::map<std::string, std::vector<const NodeProto*>> readers_;
  std::vector<QuantizedWeight> weights_;
};

}  // namespace

std::vector<QuantizedWeight> ListQuantizedWeights(ModelFile& file) {
  return WeightLister(file).List();
}

}  // namespace ferry::verify
