// The onnxruntime target. Each export is verified in Ferry's runtime and in the
// real ONNX Runtime.

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/rewrite.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using Counts = std::map<std::string, int>;
using testing::Contains;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

ExportOptions ForOnnxRuntime() {
  return {.verification = {.devices = {"cpu", "onnxruntime"},
                           .onnxruntime_library = test::OnnxRuntimeLibrary(),
                           .strict = true},
          .target = "onnxruntime"};
}

// The operators of the domain com.microsoft.
Counts ContribOperators(const absl::StatusOr<Exported>& exported) {
  EXPECT_OK(exported);
  Counts found;
  for (const auto& [op, count] :
       exported.ok() ? test::OperatorsOf(*exported) : Counts()) {
    if (op.starts_with("com.microsoft::")) found[op.substr(15)] = count;
  }
  return found;
}

Tensor ByHeads(const Tensor& x, int64_t heads) {
  return x.unflatten(-1, {heads, -1}).transpose(1, 2);
}

Tensor Sdpa(const Tensor& q, const Tensor& k, const Tensor& v,
            const Tensor& mask = {}, bool causal = false) {
  return Call("scaled_dot_product_attention", {q, k, v, mask, 0.0, causal},
              {{"enable_gqa", true}});
}

// Takes x: [batch, length, 32] and a mask [batch, length] with 0 for padding.
using Layer = std::function<Tensor(const Tensor& x, const Tensor& mask)>;

absl::StatusOr<Exported> Fuse(const Layer& layer,
                              ExportOptions options = ForOnnxRuntime()) {
  // The last row sees nothing at all.
  const Tensor mask =
      Ints({3, 5}, {1, 1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0});
  const Axes axes = {{0, Dim("batch")}, {1, Dim("length")}};
  options.dynamic_shapes = ShapeList{axes, axes};
  return Export(layer, Inputs(Randn({3, 5, 32}), mask), "", options);
}

Tensor Unpadded(const Tensor& mask) {
  return (mask != 0).unsqueeze(1).unsqueeze(1);
}
Tensor Earlier(const Tensor& x) {
  const Tensor place = Arange(x.size(1));
  return place <= place.unsqueeze(1);
}

TEST(Fusion, SeparateProjectionsArePacked) {
  const nn::Linear q(32, 32), k(32, 32, false), v(32, 16);
  const auto exported = Fuse([&](const Tensor& x, const Tensor& mask) {
    return Sdpa(ByHeads(q.forward(x), 4), ByHeads(k.forward(x), 4),
                ByHeads(v.forward(x), 4), Unpadded(mask))
        .transpose(1, 2)
        .flatten(2);
  });
  EXPECT_EQ(ContribOperators(exported), (Counts{{"Attention", 1}}));
  EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("Transpose"))));
}

TEST(Fusion, APackedProjectionIsFoundInAnyOrder) {
  const nn::Linear qkv(32, 96);
  for (const bool by_head : {false, true}) {
    const auto exported = Fuse([&](const Tensor& x, const Tensor&) {
      const Tensor all =
          by_head
              ? qkv.forward(x).unflatten(-1, {4, 3, 8}).permute({3, 0, 2, 1, 4})
              : qkv.forward(x)
                    .unflatten(-1, {3, 4, 8})
                    .permute({2, 0, 3, 1, 4});
      return Sdpa(all.select(0, 0), all.select(0, 1), all.select(0, 2), {},
                  true);
    });
    EXPECT_EQ(ContribOperators(exported), (Counts{{"Attention", 1}}));
  }
}

TEST(Fusion, LargeProjectionsStayApart) {
  const nn::Linear up(32, 512);
  for (const bool bias : {false, true}) {
    const nn::Linear qkv(512, 1536, bias);
    const auto exported = Fuse([&](const Tensor& x, const Tensor& mask) {
      const Tensor all = qkv.forward(up.forward(x))
                             .unflatten(-1, {3, 8, 64})
                             .permute({2, 0, 3, 1, 4});
      return Sdpa(all.select(0, 0), all.select(0, 1), all.select(0, 2),
                  Unpadded(mask))
          .transpose(1, 2);
    });
    EXPECT_EQ(ContribOperators(exported), (Counts{{"MultiHeadAttention", 1}}));
    EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("Transpose"))));
  }
}

// As nn.MultiheadAttention does it: [length, batch, 32] to [batch * 4, length,
// 8], and back into a linear layer of two axes.
TEST(Fusion, ASequenceFirstLayoutLeavesNoTranspose) {
  const nn::Linear qkv(32, 96), out(32, 32, false);
  const Tensor slopes = Randn({1, 4, 1, 1});
  for (const bool written_out : {false, true}) {
    const auto exported = Fuse([&](const Tensor& x, const Tensor& mask) {
      const Tensor all = qkv.forward(x.transpose(0, 1))
                             .unflatten(-1, {3, 32})
                             .permute({2, 0, 1, 3})
                             .contiguous();
      const auto part = [&](int64_t i) {
        return all.select(0, i).view({x.size(1), -1, 8}).transpose(0, 1);
      };
      const Tensor bias = (Unpadded(mask) * slopes).flatten(0, 1);
      const Tensor attended =
          written_out ? (part(0).matmul(part(1).transpose(1, 2)) + bias)
                            .softmax(-1)
                            .matmul(part(2))
                      : Sdpa(part(0), part(1), part(2), bias);
      return out.forward(attended.transpose(0, 1).reshape({-1, 32}))
          .view({x.size(1), x.size(0), 32})
          .transpose(0, 1);
    });
    EXPECT_EQ(ContribOperators(exported), (Counts{{"Attention", 1}}));
    EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("Transpose"))));
  }
}

TEST(Fusion, TransposesMergeOnlyIfOneCanDoTheirWork) {
  const auto transposes = [](const SymInts& between) {
    const auto exported = Export(
        [&](const Tensor& x) {
          return x.transpose(0, 1).reshape(between).transpose(0, 1);
        },
        Inputs(Randn({4, 6, 5})), "", ForOnnxRuntime());
    EXPECT_OK(exported);
    return exported.ok() ? test::OperatorsOf(*exported)["Transpose"] : -1;
  };
  EXPECT_EQ(transposes({12, 2, 5}), 1);
  EXPECT_EQ(transposes({3, 8, 5}), 1);
  EXPECT_EQ(transposes({8, 3, 5}), 2);
}

TEST(Fusion, WrittenOutAttentionIsFoundInEachSpelling) {
  using Scores = std::function<Tensor(Tensor q, Tensor k, Tensor seen)>;
  const auto product = [](const Tensor& q, const Tensor& k) {
    return q.matmul(k.transpose(2, 3));
  };
  const Tensor slopes = Randn({4, 1, 1});
  const Scores spellings[] = {
      [&](const Tensor& q, const Tensor& k, const Tensor&) {
        return product(q * 0.3, k / 2);
      },
      [&](const Tensor& q, const Tensor& k, const Tensor& seen) {
        return product(q, k) / 3 + Where(seen, Full({}, 0), Full({}, -3e38));
      },
      [&](const Tensor& q, const Tensor& k, const Tensor& seen) {
        return (product(q, k) * 0.3).masked_fill(~seen, -1e9);
      },
      [&](const Tensor& q, const Tensor& k, const Tensor& seen) {
        return (product(q, k) + slopes * Arange(k.size(2)))
                   .masked_fill(~seen, -3e38) /
               2;
      },
      [&](const Tensor& q, const Tensor& k, const Tensor& seen) {
        return (q.flatten(0, 1).matmul(k.flatten(0, 1).transpose(1, 2)) * 0.2)
                   .unflatten(0, {q.size(0), 4}) -
               (~seen).to(DType::kF32) * 1e30;
      },
  };
  for (const Scores& scores : spellings) {
    const auto exported = Fuse([&](const Tensor& x, const Tensor& mask) {
      return scores(ByHeads(x, 4), ByHeads(x.sin(), 4), Unpadded(mask))
          .softmax(-1)
          .matmul(ByHeads(x.cos(), 4));
    });
    EXPECT_EQ(ContribOperators(exported), (Counts{{"MultiHeadAttention", 1}}))
        << &scores - spellings;
  }
}

TEST(Fusion, WhatOnlyLooksLikeAttentionIsLeft) {
  const auto scores = [](const Tensor& x) {
    return x.matmul(x.sin().transpose(1, 2));
  };
  const Layer layers[] = {
      [&](const Tensor& x, const Tensor&) {
        return scores(x).softmax(1).matmul(x);
      },
      // Such a small filler can compete with a score.
      [&](const Tensor& x, const Tensor& mask) {
        return scores(x)
            .masked_fill((mask == 0).unsqueeze(1), -5)
            .softmax(-1)
            .matmul(x);
      },
      [&](const Tensor& x, const Tensor&) {
        const Tensor weights = scores(x).softmax(-1);
        return weights.matmul(x) + weights.amax({-1}, true);
      },
      // A cap needs GroupQueryAttention, which is always causal.
      [&](const Tensor& x, const Tensor&) {
        return (scores(x).tanh() * 3).softmax(-1).matmul(x);
      },
  };
  for (const Layer& layer : layers)
    EXPECT_THAT(ContribOperators(Fuse(layer)), IsEmpty()) << &layer - layers;
}

TEST(Fusion, GroupedHeadsNeedProofOfCausality) {
  const auto with_mask = [](const Layer& make) {
    return ContribOperators(Fuse([&](const Tensor& x, const Tensor& mask) {
      const auto repeated = [](const Tensor& y) {
        return ByHeads(y, 2).call("repeat_interleave", {2, 1});
      };
      return Sdpa(ByHeads(x, 4), repeated(x.narrow(2, 0, 16)),
                  repeated(x.narrow(2, 16, 16)), make(x, mask));
    }));
  };
  const Counts grouped = {{"GroupQueryAttention", 1}},
               general = {{"MultiHeadAttention", 1}};
  EXPECT_EQ(with_mask([](const Tensor& x, const Tensor& m) {
              return Earlier(x) & Unpadded(m);
            }),
            grouped);
  // A window.
  EXPECT_EQ(with_mask([](const Tensor& x, const Tensor&) {
              const Tensor place = Arange(x.size(1));
              return Earlier(x) & (place > place.unsqueeze(1) - 3);
            }),
            grouped);
  EXPECT_EQ(with_mask([](const Tensor& x, const Tensor& m) {
              return Earlier(x) | Unpadded(m);
            }),
            general);
  // It sees one key ahead.
  EXPECT_EQ(with_mask([](const Tensor& x, const Tensor&) {
              const Tensor place = Arange(x.size(1));
              return place <= place.unsqueeze(1) + 1;
            }),
            general);
  // A row of padding alone would attend to later keys too.
  EXPECT_EQ(with_mask([](const Tensor& x, const Tensor& m) {
              return Where(Earlier(x) & Unpadded(m), Full({}, 0),
                           Full({}, -3e38));
            }),
            general);
  const Tensor slopes = Randn({4, 1, 1});
  EXPECT_EQ(with_mask([&](const Tensor& x, const Tensor&) {
              return slopes * Arange(x.size(1));
            }),
            general);
}

TEST(Fusion, AHeadThatSeesNoKeyGivesZeros) {
  const auto exported = Fuse([](const Tensor& x, const Tensor& mask) {
    const Tensor seen = Unpadded(mask) | (Arange(4) < 2).view({4, 1, 1});
    return Sdpa(ByHeads(x, 4), ByHeads(x.sin(), 4), ByHeads(x.cos(), 4), seen);
  });
  EXPECT_EQ(ContribOperators(exported), (Counts{{"MultiHeadAttention", 1}}));
}

TEST(Fusion, ASoftCapIsAppliedBeforeTheMask) {
  const auto exported = Fuse([](const Tensor& x, const Tensor&) {
    const Tensor q = ByHeads(x, 4), k = ByHeads(x.sin(), 4);
    return ((q.matmul(k.transpose(2, 3)) / 2).tanh() * 3)
        .masked_fill(~Earlier(x), -INFINITY)
        .softmax(-1)
        .matmul(q);
  });
  EXPECT_EQ(ContribOperators(exported), (Counts{{"GroupQueryAttention", 1}}));
}

TEST(Fusion, KeysThatBroadcastOverAGroupNeedNoTranspose) {
  const auto exported = Fuse([](const Tensor& x, const Tensor&) {
    const Tensor q = ByHeads(x, 4).unflatten(1, {2, 2}),
                 k = ByHeads(x.narrow(2, 0, 16), 2);
    return (q.matmul(k.transpose(2, 3).unsqueeze(2)).tanh() * 3)
        .masked_fill(~Earlier(x), -INFINITY)
        .softmax(-1)
        .matmul(k.unsqueeze(2))
        .flatten(1, 2)
        .transpose(1, 2);
  });
  EXPECT_EQ(ContribOperators(exported), (Counts{{"GroupQueryAttention", 1}}));
  EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("Transpose"))));
}

// NAME is the prefix of the cache's inputs.
constexpr char kCachedStep[] = R"(
  size batch = 2  size length = 3 min 1  size past = 4
  graph(%q: f32[batch, 4, length, 8], %k: f32[batch, 2, length, 8],
        %NAME.key: f32[batch, 2, past, 8], %NAME.value: f32[batch, 2, past, 8]) {
    %keys = aten::cat([%NAME.key, %k], 2)
    %values = aten::cat([%NAME.value, %k], 2)
    %length = aten::sym_size(%q, 2)
    %past = aten::sym_size(%NAME.key, 2)
    %total = aten::sym_size(%keys, 2)
    %all = aten::ones([%length, %total], dtype=bool)
    %mask = aten::tril(%all, %past)
    %y = aten::scaled_dot_product_attention(%q, %keys, %values, %mask, enable_gqa=True)
    return %y, %keys, %values
  })";

TEST(Fusion, OnlyADecodersCacheNarrowsTheSizes) {
  const auto with_cache = [](std::string_view name) {
    return Export(
        test::Parse(absl::StrReplaceAll(kCachedStep, {{"NAME", name}})), "",
        ForOnnxRuntime());
  };
  const std::vector<HostTensor> chunk =
      test::DataOf({Randn({2, 4, 3, 8}), Randn({2, 2, 3, 8}),
                    Randn({2, 2, 4, 8}), Randn({2, 2, 4, 8})});
  auto plain = with_cache("cache");
  EXPECT_EQ(ContribOperators(plain), (Counts{{"MultiHeadAttention", 1}}));
  EXPECT_OK(plain->Run(chunk, "onnxruntime"));

  auto decoder = with_cache("past_key_values.0");
  EXPECT_EQ(ContribOperators(decoder), (Counts{{"GroupQueryAttention", 1}}));
  EXPECT_THAT(DeclaredSizes(decoder->onnx().program),
              Contains("batch <= 1 or length <= 1 or past <= 0"));
  for (const char* device : {"cpu", "onnxruntime"})
    EXPECT_THAT(test::ErrorOf(decoder->Run(chunk, device)),
                test::Mentions({"GroupQueryAttention", "batch"}));
}

TEST(Fusion, RotaryEmbeddingIsFoundInEachSpelling) {
  using Turn = std::function<Tensor(Tensor x, Tensor cos, Tensor sin)>;
  const Turn halves = [](const Tensor& x, const Tensor& cos,
                         const Tensor& sin) {
    const Tensors parts = x.chunk(2, -1);
    return x * Cat({cos, cos}, -1) +
           Cat({-parts[1], parts[0]}, -1) * Cat({sin, sin}, -1);
  };
  const Turn spellings[] = {
      halves,
      [](const Tensor& x, const Tensor& cos, const Tensor& sin) {
        const Tensors parts = x.chunk(2, -1);
        return Cat(
            {parts[0] * cos - parts[1] * sin, parts[1] * cos + parts[0] * sin},
            -1);
      },
      [](const Tensor& x, const Tensor& cos, const Tensor& sin) {
        const auto twice = [](const Tensor& y) {
          return y.call("repeat_interleave", {2, -1});
        };
        const Tensor even = x.call("slice", {-1, 0, 8, 2}),
                     odd = x.call("slice", {-1, 1, 8, 2});
        return x * twice(cos) +
               Stack({-odd, even}, -1).flatten(-2) * twice(sin);
      },
      [&](const Tensor& x, const Tensor& cos, const Tensor& sin) {
        const Tensors parts = x.chunk(2, -1);
        return Cat(
            {halves(parts[0], cos.narrow(-1, 0, 2), sin.narrow(-1, 0, 2)),
             parts[1]},
            -1);
      },
  };
  const Tensor frequencies = Randn({4});
  for (const Turn& turn : spellings) {
    const auto exported = Fuse([&](const Tensor& x, const Tensor& mask) {
      const Tensor angles =
          mask.cumsum(1).unsqueeze(1).unsqueeze(3) * frequencies;
      const Tensor q = turn(ByHeads(x, 4), angles.cos(), angles.sin());
      return Sdpa(q, turn(ByHeads(x.sin(), 4), angles.cos(), angles.sin()),
                  ByHeads(x.cos(), 4))
          .transpose(1, 2);
    });
    EXPECT_EQ(ContribOperators(exported),
              (Counts{{"MultiHeadAttention", 1}, {"RotaryEmbedding", 2}}))
        << &turn - spellings;
    EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("Transpose"))));
  }
  // The two elements of a pair have different factors.
  const Tensor factors = Randn({8});
  EXPECT_THAT(ContribOperators(Fuse([&](const Tensor& x, const Tensor&) {
                const Tensor q = ByHeads(x, 4);
                const Tensors parts = q.chunk(2, -1);
                return q * factors + Cat({-parts[1], parts[0]}, -1) * factors;
              })),
              IsEmpty());
}

TEST(Fusion, NormsTakeTheirResidualSumAndGeluItsBias) {
  const nn::Linear up(32, 32), down(32, 32);
  const nn::LayerNorm norm(32);
  const auto exported = Fuse([&](const Tensor& x, const Tensor&) {
    const Tensor sum = x + down.forward(up.forward(x).call("gelu", {}));
    const Tensor next = sum + norm.forward(sum);
    return next * ((next * next).mean({-1}, true) + 1e-5).rsqrt() + next;
  });
  EXPECT_EQ(ContribOperators(exported),
            (Counts{{"BiasGelu", 1},
                    {"SkipLayerNormalization", 1},
                    {"SkipSimplifiedLayerNormalization", 1}}));
  EXPECT_EQ(test::OperatorsOf(*exported)["Add"], 1);
}

TEST(Fusion, AWrittenOutGeluIsOneNodeForAnyTarget) {
  const auto with_cubic = [](double factor) {
    return test::OperatorsOf(*Fuse(
        [&](const Tensor& x, const Tensor&) {
          return x * 0.5 * ((x * 0.79788456 * (x * factor * x + 1)).tanh() + 1);
        },
        {}));
  };
  EXPECT_EQ(with_cubic(0.044715), (Counts{{"Gelu", 1}}));
  EXPECT_THAT(with_cubic(0.0447), Not(Contains(Key("Gelu"))));
}

TEST(Fusion, AnAwkwardStftBecomesProducts) {
  const auto exported = Export(test::Parse(R"(
      size n = 200 min 60
      graph(%x: f32[2, n]) {
        %window = aten::hann_window(60)
        %y = aten::stft(%x, 60, 16, 60, %window, False, True, False)
        return %y
      })"),
                               "", ForOnnxRuntime());
  ASSERT_OK(exported);
  EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("STFT"))));
}

TEST(Fusion, WorksWithOtherOptions) {
  const nn::Linear qkv(32, 192), out(64, 32);
  const nn::LayerNorm norm(32);
  const Layer layer = [&](const Tensor& x, const Tensor& mask) {
    const Tensors parts = qkv.forward(x).chunk(3, -1);
    return norm.forward(
        x + out.forward(Sdpa(ByHeads(parts[0], 4), ByHeads(parts[1], 4),
                             ByHeads(parts[2], 4), Unpadded(mask))
                            .transpose(1, 2)
                            .flatten(2)));
  };
  using Change = void (*)(ExportOptions&);
  for (const Change change : std::initializer_list<Change>{
           [](ExportOptions& o) { o.opset = 14; },
           [](ExportOptions& o) { o.opset = 23; },
           [](ExportOptions& o) { o.backend = "legacy"; },
           [](ExportOptions& o) { o.runtime_asserts = true; },
           [](ExportOptions& o) { o.precision = Precision::kFp16; }}) {
    ExportOptions options = ForOnnxRuntime();
    change(options);
    EXPECT_THAT(ContribOperators(Fuse(layer, options)),
                Contains(Key("Attention")));
  }
}

TEST(FusionDeathTest, EmptyAttentionIsDeclaredBecauseItCrashes) {
  const auto attend = [](bool with_row) {
    Extensions extensions;
    for (const onnx_backend::Target* built_in :
         onnx_backend::BuiltInTargets()) {
      if (built_in->name != "onnxruntime") continue;
      onnx_backend::Target target = *built_in;
      target.name = "tested";
      std::erase_if(target.workarounds, [&](const auto& row) {
        return !with_row && row.name == "empty-fused-attention";
      });
      extensions.AddTarget(target);
    }
    ExportOptions options = ForOnnxRuntime();
    options.target = "tested";
    options.extensions = &extensions;
    return Fuse(
               [](const Tensor& x, const Tensor&) {
                 return Sdpa(ByHeads(x, 4), ByHeads(x.sin(), 4),
                             ByHeads(x.cos(), 4));
               },
               options)
        .status();
  };
  EXPECT_OK(attend(true));
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::_Exit(attend(false).ok() ? 0 : 1), "");
}

}  // namespace
}  // namespace ferry
