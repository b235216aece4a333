#include "ferry/tests/support/support.h"

namespace ferry::nn {
namespace {

using test::Elements;
using test::ErrorOf;
using test::Mentions;
using testing::ElementsAre;

constexpr char kModules[] = "tests/nn/fixtures/modules.safetensors";

// Loads PyTorch's weights, and compares the eager run and the export with its
// results.
template <typename Forward>
void ExpectMatchesPyTorch(const std::string& name, const Module& module,
                          const Forward& forward) {
  ASSERT_OK(LoadWeights(module, kModules, {.prefix = name + "."}));
  const std::vector<HostTensor> inputs =
      test::Numbered(kModules, name + "/in.");
  const std::vector<HostTensor> expected =
      test::Numbered(kModules, name + "/out.");
  const Tensors tensors(inputs.begin(), inputs.end());
  test::ExpectClose(test::DataOf(trace::Flatten(forward(tensors)).tensors),
                    expected);

  const std::string path = test::NewPath();
  ASSERT_OK(
      Export(forward, Inputs(tensors), path,
             {.backend = "dynamo", .dynamic_shapes = Axes{{0, Dim::Auto()}}}));
  const auto outputs = test::RunInOnnxRuntime(path, inputs);
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs, expected);
}

TEST(Modules, ImageLayers) {
  const Sequential model(
      Conv2d(2, 4, {3, 2}, {.stride = {2, 1}, .padding = 1, .groups = 2}),
      BatchNorm(4), PReLU(4), MaxPool2d(2, {.ceil_mode = true}),
      ConvTranspose2d(4, 6, 3,
                      {.stride = 2, .output_padding = 1, .bias = false}),
      GroupNorm(2, 6), SiLU(), AvgPool2d(3, {.stride = 2, .padding = 1}),
      InstanceNorm(6, 1e-5, true), AdaptiveAvgPool2d(2), Flatten(), Dropout(),
      Linear(24, 3), LogSoftmax(1));
  ExpectMatchesPyTorch("image", model,
                       [&](const Tensors& x) { return model.forward(x[0]); });
}

TEST(Modules, TextLayers) {
  const Sequential model(Embedding(9, 6), LayerNorm(6), GELU("tanh"),
                         RMSNorm(6), Conv1d(5, 3, 2, {.dilation = 2}),
                         LeakyReLU(0.2), AdaptiveMaxPool1d(2));
  ExpectMatchesPyTorch("text", model,
                       [&](const Tensors& x) { return model.forward(x[0]); });
}

TEST(Modules, Lstm) {
  const LSTM model(
      3, 4, {.num_layers = 2, .batch_first = true, .bidirectional = true});
  ExpectMatchesPyTorch("lstm", model,
                       [&](const Tensors& x) { return model.forward(x[0]); });
}

TEST(Modules, Gru) {
  const GRU model(3, 4, {.bias = false});
  ExpectMatchesPyTorch("gru", model, [&](const Tensors& x) {
    return model.forward(x[0], x[1]);
  });
}

TEST(Modules, AttentionWithBothKindsOfMask) {
  const MultiheadAttention model(8, 2);
  ExpectMatchesPyTorch("attention", model, [&](const Tensors& x) {
    return model.forward(x[0], x[1], x[2],
                         {.key_padding = x[3], .attention = x[4]});
  });
}

TEST(Modules, Encoder) {
  const TransformerEncoder model(2, 8, 2,
                                 {.dim_feedforward = 12, .activation = "gelu"});
  ExpectMatchesPyTorch("encoder", model, [&](const Tensors& x) {
    return model.forward(x[0], Masks{x[1]});
  });
}

TEST(Modules, DecoderLayer) {
  const TransformerDecoderLayer model(
      8, 2, {.dim_feedforward = 12, .norm_first = true});
  ExpectMatchesPyTorch("decoder", model, [&](const Tensors& x) {
    return model.forward(x[0], x[1], {.causal = true}, {.key_padding = x[2]});
  });
}

struct Outer : Module {
  Child<Sequential> body = Add("body", Sequential(ReLU(), Linear(4, 2)));

  Tensor forward(const Tensor& x) const { return body(x); }
  static constexpr int kLine = __LINE__ - 1;
};

TEST(Modules, ErrorInsideALayerCitesTheUsersLineAndTheModule) {
  EXPECT_THAT(
      ErrorOf(Outer().forward(Zeros({1, 3}))),
      Mentions({"aten::linear", "nn_test.cc:" + std::to_string(Outer::kLine),
                "in module body.1"}));
}

TEST(Modules, WeightsKeepTheirNamesInTheExport) {
  const auto exported = Export(Outer(), Inputs(Zeros({1, 4})), "");
  ASSERT_OK(exported);
  EXPECT_THAT(exported->ToString(), Mentions({"body.1.weight", "body.1.bias"}));
}

TEST(LoadWeights, ReadsStateDictsShardsAndFolders) {
  for (const std::string name :
       {"linear.pt", "sharded", "sharded/model.safetensors.index.json"}) {
    const Linear model(2, 1);
    ASSERT_OK(LoadWeights(model, "tests/nn/fixtures/" + name));
    EXPECT_THAT(Elements(model.forward(Floats({2}, {10, 100}))),
                ElementsAre(210.5))
        << name;
  }
}

TEST(LoadWeights, ListsEveryMisfitAndChangesNothing) {
  const Sequential model(Embedding(9, 6), LayerNorm(7), GELU(), Linear(1, 1));
  const std::vector<double> before = Elements(model.state_dict()["0.weight"]);
  EXPECT_THAT(ErrorOf(LoadWeights(model, kModules, {.prefix = "text."})),
              Mentions({"extra: 4.bias; 4.weight", "missing: 3.bias",
                        "1.weight is f32[6], not f32[7]"}));
  EXPECT_EQ(Elements(model.state_dict()["0.weight"]), before);
}

TEST(LoadWeights, ShardsStayBesideTheirIndex) {
  const std::string index = test::WriteFile(
      "index.json", R"({"weight_map": {"weight": "../weight.safetensors"}})");
  EXPECT_THAT(ErrorOf(LoadWeights(Linear(2, 1), index)),
              Mentions({"not a file beside the index"}));
}

}  // namespace
}  // namespace ferry::nn
