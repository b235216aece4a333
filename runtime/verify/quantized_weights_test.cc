// Stores one quantized matrix in each form that files have, and plants faults
// in single blocks of it.

#include "ferry/runtime/verify/quantized_weights.h"

#include <functional>
#include <random>

#include "absl/strings/substitute.h"
#include "ferry/runtime/verify/twins.h"
#include "gmock/gmock.h"

namespace ferry::verify {
namespace {

using absl::StrCat;
using absl::Substitute;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Numbers = std::vector<double>;

constexpr int64_t kRows = 150, kColumns = 48, kFaultyRow = 77;

struct TestMatrix {
  TestMatrix(int bits, int64_t block, bool is_signed)
      : bits(bits), block(block), blocks(kColumns / block) {
    std::mt19937 random(bits);
    const auto code = [&] {
      return static_cast<int>(random() % (1 << bits)) -
             (is_signed ? 1 << (bits - 1) : 0);
    };
    for (int64_t i = 0; i < kRows * kColumns; ++i) codes.push_back(code());
    for (int64_t i = 0; i < kRows * blocks; ++i) {
      zeros.push_back(code());
      scales.push_back((random() % 32 + 8) / 64.0);
    }
  }

  int bits;
  int64_t block, blocks;
  Numbers codes, scales, zeros;
};

Numbers Transposed(const Numbers& rows) {
  Numbers columns;
  const size_t width = rows.size() / kRows;
  for (size_t i = 0; i < rows.size(); ++i)
    columns.push_back(rows[i % kRows * width + i / kRows]);
  return columns;
}

// Each of `rows` rows starts with a new byte.
Numbers Packed(const Numbers& codes, int bits, size_t rows = kRows) {
  Numbers bytes;
  const size_t width = codes.size() / rows;
  for (size_t i = 0; i < codes.size(); ++i) {
    const size_t shift = i % width * bits % 8;
    if (shift == 0) bytes.push_back(0);
    bytes.back() += (static_cast<int>(codes[i]) & ((1 << bits) - 1)) << shift;
  }
  return bytes;
}

Numbers Shifted(Numbers codes) {
  for (double& code : codes) code += 128;
  return codes;
}

struct StoredForm {
  std::string op;
  int bits;
  int64_t block;
  bool is_signed, is_table;
  // Stores the matrix as w, s and z, and reads w in a node named "reader".
  std::function<void(const TestMatrix&, Twins&)> write;
};

void StoreRows(const TestMatrix& m, const char* type, Twins& t) {
  t.InExport("w", type, {kRows, kColumns}, m.codes);
  t.InExport("s", "float", {kRows, m.blocks}, m.scales);
  t.InExport("z", type, {kRows, m.blocks}, m.zeros);
}

void StorePacked(const TestMatrix& m, const Dims& shape, Twins& t) {
  t.InExport("w", "uint8", shape, Packed(m.codes, m.bits));
  t.InExport("s", "float", {kRows, m.blocks}, m.scales);
  t.InExport("z", "uint8", {kRows, (m.blocks * m.bits + 7) / 8},
             Packed(m.zeros, m.bits));
}

void StoreNibbles(const TestMatrix& m, const char* type, Twins& t) {
  t.InExport("w", type, {kRows, kColumns}, Packed(m.codes, 4, 1));
  t.InExport("s", "float", {kRows, m.blocks}, m.scales);
  t.InExport("z", type, {kRows, m.blocks}, Packed(m.zeros, 4, 1));
}

void WriteNBits(const TestMatrix& m, Twins& t) {
  StorePacked(m, {kRows, m.blocks, m.block * m.bits / 8}, t);
  t.nodes = Substitute(
      "[reader] y = com.microsoft.MatMulNBits<K=48, N=150, bits=$0, "
      "block_size=16>(x, w, s, z)",
      m.bits);
}

constexpr char kRowArithmetic[] = R"(
    by_block = Constant<value_ints=[2, 3, -1]>()
    flat = Constant<value_ints=[2, 48]>()
    gs = Gather(s, x)  gz = Gather(z, x)  fz = Cast<to=1>(gz)
    rc = Reshape(fc, by_block)  rs = Reshape(gs, by_block)
    rz = Reshape(fz, by_block)
    levels = Sub(rc, rz)  values = Mul(levels, rs)  y = Reshape(values, flat))";

std::vector<StoredForm> StoredForms() {
  using M = const TestMatrix&;
  return {
      {"MatMulNBits", 2, 16, false, false, WriteNBits},
      {"MatMulNBits", 4, 16, false, false, WriteNBits},
      {"MatMulNBits", 8, 16, false, false, WriteNBits},
      {"DequantizeLinear", 4, 16, true, false,
       [](M m, Twins& t) {
         t.InExport("w", "int4", {kColumns, kRows},
                    Packed(Transposed(m.codes), 4, 1));
         t.InExport("s", "float", {m.blocks, kRows}, Transposed(m.scales));
         t.InExport("z", "int4", {m.blocks, kRows},
                    Packed(Transposed(m.zeros), 4, 1));
         t.nodes =
             R"([reader] d = DequantizeLinear<axis=0, block_size=16>(w, s, z)
                      y = MatMul(x, d))";
       }},
      {"DequantizeLinear", 4, 16, false, false,
       [](M m, Twins& t) {
         StoreNibbles(m, "uint4", t);
         t.nodes =
             R"([reader] d = DequantizeLinear<axis=1, block_size=16>(w, s, z)
                      e = Transpose(d)  y = MatMul(x, e))";
       }},
      {"DequantizeLinear", 8, kColumns, true, false,
       [](M m, Twins& t) {
         t.InExport("w", "uint8", {kRows, kColumns}, Shifted(m.codes));
         t.InExport("s", "float", {kRows}, m.scales);
         t.InExport("z", "uint8", {kRows}, Shifted(m.zeros));
         t.nodes = R"([reader] d = DequantizeLinear<axis=0>(w, s, z)
                      y = Gemm<transB=1>(x, d))";
       }},
      {"MatMulInteger", 8, kColumns, true, false,
       [](M m, Twins& t) {
         t.InExport("w", "int8", {kColumns, kRows}, Transposed(m.codes));
         t.InExport("s", "float", {kRows}, m.scales);
         t.InExport("z", "int8", {kRows}, m.zeros);
         t.nodes = R"(q, step, zero = DynamicQuantizeLinear(x)
                      [reader] sums = MatMulInteger(q, w, zero, z)
                      f = Cast<to=1>(sums)  both = Mul(step, s)  y = Mul(f, both))";
       }},
      {"GatherBlockQuantized", 4, 16, false, true,
       [](M m, Twins& t) {
         StorePacked(m, {kRows, kColumns / 2}, t);
         t.nodes = R"([reader] y = com.microsoft.GatherBlockQuantized
                      <block_size=16>(w, x, s, z))";
       }},
      {"GatherBlockQuantized", 4, 16, true, true,
       [](M m, Twins& t) {
         StoreNibbles(m, "int4", t);
         t.nodes = R"([reader] y = com.microsoft.GatherBlockQuantized
                      <block_size=16>(w, x, s, z))";
       }},
      {"DequantizeLinear", 8, 16, true, true,
       [](M m, Twins& t) {
         StoreRows(m, "int8", t);
         t.nodes =
             R"([reader] d = DequantizeLinear<axis=1, block_size=16>(w, s, z)
                      y = Gather(d, x))";
       }},
      {"Gather", 8, 16, true, true,
       [](M m, Twins& t) {
         StoreRows(m, "int8", t);
         t.nodes = StrCat("[reader] gc = Gather(w, x)  fc = Cast<to=1>(gc)",
                          kRowArithmetic);
       }},
      {"Gather", 8, 16, false, true,
       [](M m, Twins& t) {
         StoreRows(m, "uint8", t);
         t.nodes = R"([reader] gc = Gather(w, x)  gs = Gather(s, x)
             gz = Gather(z, x)
             y = DequantizeLinear<axis=1, block_size=16>(gc, gs, gz))";
       }},
      {"Gather", 4, 16, false, true,
       [](M m, Twins& t) {
         t.InExport("w", "uint8", {kRows, kColumns / 2}, Packed(m.codes, 4));
         t.InExport("s", "float", {kRows, m.blocks}, m.scales);
         t.InExport("z", "uint8", {kRows, m.blocks}, m.zeros);
         t.InExport("base", "float", {}, {16});
         t.InExport("last", "int64", {1}, {2});
         t.nodes = StrCat(R"([reader] gc = Gather(w, x)  u = Unsqueeze(gc, last)
             pairs = Cast<to=1>(u)  part = Div(pairs, base)  high = Floor(part)
             top = Mul(high, base)  low = Sub(pairs, top)
             fc = Concat<axis=2>(low, high))",
                          kRowArithmetic);
       }},
  };
}

HostTensor ExampleFor(const StoredForm& form) {
  return form.is_table ? runtime::Ints({2}, {3, 5})
                       : runtime::Noise(DType::kF32, {2, kColumns});
}

Twins TwinsOf(const StoredForm& form,
              const std::function<void(TestMatrix&)>& fault = nullptr) {
  TestMatrix matrix(form.bits, form.block, form.is_signed);
  Twins twins;
  const char* const type = form.is_signed ? "i8" : "u8";
  twins.InSource("w", type, {kRows, kColumns}, matrix.codes);
  twins.InSource("s", "f32", {kRows, matrix.blocks}, matrix.scales);
  twins.InSource("z", type, {kRows, matrix.blocks}, matrix.zeros);
  const bool is_dynamic = form.op == "MatMulInteger";
  if (is_dynamic) twins.source += DynamicRounding("x", "rounded");
  twins.source += Substitute(
      form.is_table ? "%y = ferry::quantized_embedding(%w, %s, %z, %$0, $1, $2)"
                    : "%y = ferry::quantized_linear(%$0, %w, %s, %z, $1, $2, "
                      "\"float\")",
      is_dynamic ? "rounded" : "x", form.bits, form.block);
  if (fault) fault(matrix);
  form.write(matrix, twins);
  return twins;
}

TEST(QuantizedWeights, EachFormDecodesToTheSameMatrix) {
  for (const StoredForm& form : StoredForms()) {
    const Twins twins = TwinsOf(form);
    SCOPED_TRACE(twins.nodes);
    auto file = ModelFile::Open(twins.Export(ExampleFor(form)));
    ASSERT_EQ(file.status(), absl::OkStatus());
    const std::vector<QuantizedWeight> weights = ListQuantizedWeights(*file);
    ASSERT_EQ(weights.size(), 1);
    const QuantizedWeight& weight = weights[0];
    EXPECT_THAT((std::vector{weight.node, weight.op, weight.name,
                             weight.scales_name, weight.zero_points_name}),
                ElementsAre("reader", form.op, "w", "s", "z"));
    EXPECT_EQ(weight.is_table, form.is_table);
    EXPECT_EQ(weight.matrix.bits(), form.bits);
    ASSERT_EQ(weight.matrix.block(), form.block);

    const TestMatrix want(form.bits, form.block, form.is_signed);
    const QuantizedRows all = weight.matrix.Decode(),
                        some = weight.matrix.Decode(7, 3);
    const bool shifted = form.is_signed && all.codes.dtype() == DType::kU8;
    ASSERT_EQ(all.codes.shape(), (Dims{kRows, kColumns}));
    EXPECT_EQ(all.codes.ToDoubles(),
              shifted ? Shifted(want.codes) : want.codes);
    EXPECT_EQ(all.zero_points.ToDoubles(),
              shifted ? Shifted(want.zeros) : want.zeros);
    EXPECT_EQ(all.scales.ToDoubles(), want.scales);
    EXPECT_EQ(some.codes, all.codes.Slice(0, 7, 3));
    EXPECT_EQ(some.scales, all.scales.Slice(0, 7, 3));
    EXPECT_PASSES(twins.Verify(ExampleFor(form)));
  }
}

TEST(QuantizedWeights, AFaultInOneBlockIsLocated) {
  for (const StoredForm& form : StoredForms()) {
    const int64_t blocks = kColumns / form.block,
                  block = kFaultyRow * blocks + blocks - 1;
    const std::pair<const char*, std::function<void(TestMatrix&)>> faults[] = {
        {"the zero point",
         [&](TestMatrix& m) { m.zeros[block] += m.zeros[block] > 0 ? -1 : 1; }},
        {"the scale", [&](TestMatrix& m) { m.scales[block] *= 1.0001; }},
        {"the code", [&](TestMatrix& m) {
           for (int64_t i = block * m.block; i < (block + 1) * m.block; i += 2)
             std::swap(m.codes[i], m.codes[i + 1]);
         }}};
    for (const auto& [what, fault] : faults) {
      const Twins twins = TwinsOf(form, fault);
      const Verification found = twins.Verify(ExampleFor(form));
      EXPECT_THAT(found.DescribeDifference(),
                  AllOf(HasSubstr(StrCat("'reader' (", form.op, ")")),
                        HasSubstr(StrCat("w: in row 77, block ", blocks - 1)),
                        HasSubstr(what), HasSubstr("; 1 of ")))
          << twins.nodes;
      if (form.is_table) {  // No trial has read the row.
        EXPECT_EQ(found.trials.back().inputs, "the stored weights");
      }
    }
  }
}

TEST(QuantizedWeights, TrialsReadBothEndsOfATable) {
  Twins twins = TwinsOf(StoredForms()[7]);
  twins.InExport("limit", "int64", {}, {kRows - 1});
  twins.nodes = R"(ids = Mod(x, limit)
      y = com.microsoft.GatherBlockQuantized<block_size=16>(w, ids, s, z))";
  EXPECT_EQ(twins.Verify(runtime::Ints({2}, {3, 5})).outcome(),
            Outcome::kDiffers);
}

TEST(QuantizedWeights, AConvolutionsRowsAreItsFilters) {
  const TestMatrix matrix(8, kColumns, true);
  const auto twins = [&](double zero) {
    Twins t;
    t.InSource("w", "i8", {kRows, 12, 2, 2}, matrix.codes);
    t.InSource("s", "f32", {}, {0.25});
    t.source += R"(%d = ferry::dequantize(%w, %s, None, 0, 0, 8)
                   %y = aten::conv2d(%x, %d))";
    t.InExport("w", "uint8", {kRows, 12, 2, 2}, Shifted(matrix.codes));
    t.InExport("s", "float", {}, {0.25});
    t.InExport("z", "uint8", {}, {zero});
    t.nodes = "d = DequantizeLinear(w, s, z)  y = Conv(x, d)";
    return t;
  };
  const HostTensor image = runtime::Noise(DType::kF32, {1, 12, 3, 3});
  EXPECT_PASSES(twins(128).Verify(image));
  EXPECT_THAT(
      twins(127).Verify(image).DescribeDifference(),
      HasSubstr("w: in row 0, block 0 (columns 0 to 47), the source "
                "has the zero point 128 and the export 127; 150 of 150"));
}

TEST(QuantizedWeights, MalformedOnesAreLeftOut) {
  for (const char* attributes :
       {"K=49, N=150, block_size=16", "K=48, N=151, block_size=16",
        "K=48, N=150, block_size=0", "K=48, N=0, block_size=16",
        "K=48, N=150, block_size=8", "K=48, N=150, block_size=16, bits=0",
        "K=48, N=9223372036854775807, block_size=16"}) {
    const StoredForm form = StoredForms()[1];
    Twins twins = TwinsOf(form);
    twins.nodes =
        StrCat("y = com.microsoft.MatMulNBits<", attributes, ">(x, w, s, z)");
    auto file = ModelFile::Open(twins.Export(ExampleFor(form)));
    EXPECT_TRUE(ListQuantizedWeights(*file).empty()) << attributes;
    EXPECT_THAT(twins.Verify(ExampleFor(form)).DescribeDifference(),
                HasSubstr("the export fails: node 'y' (MatMulNBits)"));
  }
}

}  // namespace
}  // namespace ferry::verify
