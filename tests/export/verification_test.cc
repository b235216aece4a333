// Verifies the export of one program against another that differs from it in a
// way that is hard to see, and right exports that are hard to tell from wrong.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/io/value_files.h"
#include "ferry/tests/support/support.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Ferry;
using test::Mentions;
using test::NewPath;
using test::Parse;

Program With(Program program, const Tensors& example) {
  program.examples = test::DataOf(example);
  return program;
}

std::string Written(Program program, ExportOptions options = {}) {
  const std::string path = NewPath();
  options.verify = false;
  EXPECT_OK(Export(std::move(program), path, options));
  return path;
}

std::string Edited(const std::string& path,
                   const std::function<void(onnx::ModelProto&)>& edit) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(test::ReadFile(path)));
  edit(model);
  return test::WriteFile("edited.onnx", model.SerializeAsString());
}

Verification Verified(const Program& source, const std::string& path,
                      const VerifyOptions& options = {}) {
  auto verification = Verify(source, path, options);
  EXPECT_OK(verification);
  return verification.value_or(Verification());
}

// `text` has a $ that is `right` in the source and `wrong` in the export.
// Returns the difference that is found, after checking that the right export
// passes.
std::string Difference(std::string_view text, std::string_view right,
                       std::string_view wrong, const Tensors& example = {},
                       const VerifyOptions& options = {}) {
  const auto program = [&](std::string_view part) {
    return With(Parse(absl::StrReplaceAll(text, {{"$", part}})), example);
  };
  const Verification sound =
      Verified(program(right), Written(program(right)), options);
  EXPECT_EQ(sound.outcome(), Outcome::kPassed) << sound.ToString();
  return Verified(program(right), Written(program(wrong)), options)
      .DescribeDifference();
}

// The export multiplies `%x` by 2 where `%odd` is true.
std::string WrongWhere(std::string_view header, std::string_view condition,
                       const Tensors& example = {},
                       const VerifyOptions& options = {}) {
  return Difference(
      absl::StrCat(header, " {\n $ \n return %y }"), "%y = aten::mul(%x, 1.0)",
      absl::StrCat(condition, "\n %factor = aten::add(%odd, 1.0)\n",
                   "%y = aten::mul(%x, %factor)"),
      example, options);
}

std::string SizeIs(std::string_view comparison, int size) {
  return absl::StrCat(
      "%n = aten::sym_size(%z, 0)\n %count = aten::scalar_tensor(%n)\n",
      "%odd = aten::", comparison, "(%count, ", size, ")");
}

TEST(Evidence, AMaskIsNoExcuse) {
  for (const double hidden : {-1e4, -1e9, -3.4028234663852886e38}) {
    ManualSeed(0);
    EXPECT_THAT(
        Difference(R"(
        graph(%q: f32[2, 6, 8], %mask: f32[6, 6]) {
          %y = aten::scaled_dot_product_attention(%q, %q, %q, %mask, scale=$)
          return %y
        })",
                   "0.25", "-1.0",
                   {Randn({2, 6, 8}), Full({6, 6}, hidden).call("triu", {1})}),
        Mentions({"differs", "aten::scaled_dot_product_attention"}));
  }
}

TEST(Evidence, LargeElementsAreNoExcuseForSmallOnes) {
  ManualSeed(0);
  constexpr std::string_view kText = R"(
      graph(%x: f32[16, 16]) {
        %y = aten::add(%x, $)
        return %y
      })";
  const Tensor masked =
                   Randn({16, 16}).masked_fill(Rand({16, 16}) > 0.05, -1e9),
               uneven = Randn({16, 16}) * 200;
  uneven[0].mul_(0.005);
  EXPECT_THAT(Difference(kText, "1.0", "1.5", {masked}),
              Mentions({"the example,"}));
  EXPECT_THAT(Difference(kText, "1.0", "1.002", {uneven}),
              Mentions({"the example,", "at [0, "}));
}

TEST(Evidence, ATinyOutputIsHeldToItsOwnSize) {
  EXPECT_THAT(
      Difference("graph(%x: f32[8]) { %y = aten::mul(%x, $) return %y }",
                 "1e-9", "1.01e-9"),
      Mentions({"differs"}));
}

TEST(Evidence, OnlyUncertainElementsAreExcused) {
  constexpr std::string_view kSource = R"(
      graph(%x: f32[64]) {
        %far = aten::add(%x, 1000000.3)
        %noisy = aten::sub(%far, 1000000.3)
        %y = aten::cat([%noisy, %x])
        return %y
      })",
                             kExport = R"(
      graph(%x: f32[64]) {
        %second = aten::mul(%x, $)
        %y = aten::cat([%x, %second])
        return %y
      })";
  const auto verified = [&](std::string_view factor) {
    ManualSeed(0);
    return Verified(
        With(Parse(kSource), {Rand({64})}),
        Written(Parse(absl::StrReplaceAll(kExport, {{"$", factor}}))));
  };
  EXPECT_THAT(verified("1.0").NotChecked(),
              testing::ElementsAre(Mentions({"amplifies rounding"})));
  EXPECT_EQ(verified("1.001").outcome(), Outcome::kDiffers);
}

TEST(Evidence, AProductWithOneFarLargerRowPasses) {
  ManualSeed(0);
  const Tensor x = Randn({16, 4096});
  x[0].mul_(1000);
  EXPECT_OK(Export(nn::Linear(4096, 256), Inputs(x), "",
                   {.verification = {.strict = true}}));
}

TEST(Evidence, RepeatedIndicesOfAScatterAreNoDifference) {
  // Enough blocks for each order of threads, whichever the emulator is at.
  constexpr std::string_view kText = R"(
      graph(%x: f32[$], %index: i64[1200], %values: f32[1200]) {
        %y = aten::scatter(%x, 0, %index, %values)
        return %y
      })";
  const auto verified = [&](std::string_view length) {
    const std::string text = absl::StrReplaceAll(kText, {{"$", length}});
    return Verified(Parse(text), Written(Parse(text)),
                    {.devices = {"cpu", "cuda-emulated"}});
  };
  // With room for all, the indices that are made up are distinct.
  EXPECT_EQ(verified("1500").outcome(), Outcome::kPassed);
  EXPECT_THAT(verified("600").NotChecked(),
              testing::ElementsAre(Mentions({"undefined"})));
}

TEST(Evidence, TheFileDoesNotSetItsTolerance) {
  constexpr std::string_view kText =
      "graph(%x: f32[8]) { %y = aten::mul(%x, $) return %y }";
  const std::string wrong =
      Edited(Written(Parse(absl::StrReplaceAll(kText, {{"$", "1.002"}}))),
             [](onnx::ModelProto& model) {
               auto& entry = *model.add_metadata_props();
               entry.set_key("ferry.precision");
               entry.set_value("fp16");
             });
  EXPECT_EQ(Verified(Parse(absl::StrReplaceAll(kText, {{"$", "1.0"}})), wrong)
                .outcome(),
            Outcome::kDiffers);
  EXPECT_THAT(
      Difference("graph(%x: f64[8]) { $ return %y }", "%y = aten::mul(%x, 3.0)",
                 "%single = aten::to(%x, f32)\n"
                 "%again = aten::to(%single, f64)\n"
                 "%y = aten::mul(%again, 3.0001)"),
      Mentions({"differs"}));
}

TEST(Evidence, HalfPrecisionPassesOnlyIfItIsAskedFor) {
  ManualSeed(0);
  const nn::Linear linear(96, 96);
  const auto layer = [&](const Tensor& x) {
    return linear.forward(x * 4).call("tanh");
  };
  const Inputs example(Randn({4, 96}));
  const std::string path =
      Written(*Trace(layer, example), {.precision = Precision::kFp16});
  EXPECT_THAT(Verified(*Trace(layer, example), path).NotChecked(),
              testing::ElementsAre(Mentions({"--precision fp16"})));
  EXPECT_EQ(Verified(*Trace(layer, example), path, {.precision = DType::kF16})
                .outcome(),
            Outcome::kPassed);
}

TEST(Verification, ADamagedFileIsAnErrorAndNoDifference) {
  const std::string source = test::WriteFile("model.txt", R"(
      graph(%x: f32[2, 3]) {
        %w = constant(f32[3]{1, 2, 3})
        %sum = aten::add(%x, %w)
        %y = aten::t(%sum)
        return %y
      })");
  const std::string path = Written(Parse(test::ReadFile(source)));
  const std::function<void(onnx::GraphProto&)> damages[] = {
      [](auto& graph) { graph.mutable_node(0)->set_input(0, "nothing"); },
      [](auto& graph) { graph.mutable_initializer(0)->set_raw_data("short"); },
      [](auto& graph) {
        graph.mutable_initializer(0)->set_data_type(onnx::TensorProto::INT32);
      },
      [](auto& graph) {
        graph.mutable_node(1)->mutable_attribute(0)->set_ints(0, 7);
      }};
  for (const auto& damage : damages) {
    const std::string damaged = Edited(
        path, [&](onnx::ModelProto& model) { damage(*model.mutable_graph()); });
    for (const char* device : {"cpu", "onnxruntime"}) {
      const test::Exit exit =
          Ferry({"verify", source, damaged, "--device", device, "--onnxruntime",
                 test::OnnxRuntimeLibrary()});
      EXPECT_EQ(exit.code, 1) << exit.err;
      EXPECT_THAT(exit.err, Mentions({"is not a valid ONNX model"}));
    }
  }
}

TEST(Trials, ReachSizesThatTheExampleLacks) {
  constexpr std::string_view kHeader =
      "size n = 4 min 0 max 3000\n graph(%x: f32[2], %z: f32[n])";
  EXPECT_THAT(WrongWhere(kHeader, SizeIs("eq", 0)), Mentions({"n=0"}));
  EXPECT_THAT(WrongWhere(kHeader, SizeIs("eq", 1)), Mentions({"n=1"}));
  EXPECT_THAT(WrongWhere(kHeader, SizeIs("eq", 3000)), Mentions({"n=3000"}));
  EXPECT_THAT(WrongWhere(kHeader, SizeIs("eq", 777)), Mentions({"n=777"}));
  EXPECT_THAT(WrongWhere("graph(%x: f32[2], %z: f32[n=4])", SizeIs("gt", 5000)),
              Mentions({"n=5001"}));
}

TEST(Trials, ReachTheEndOfAConditionOnSeveralSizes) {
  constexpr std::string_view kText = R"(
      size past = 5
      size length = 3 min 1
      assume past + length <= 500
      graph(%x: f32[past], %z: f32[length]) {
        %y = aten::cat([%x, %z])
        return %y
      })";
  EXPECT_THAT(Verified(Parse(kText), Written(Parse(kText))).ToString(),
              Mentions({"length=1, past=499", "length=499, past=1", "past=0"}));
}

TEST(Trials, KeepUndeclaredEqualSizesEqual) {
  constexpr std::string_view kText = R"(
      graph(%x: f32[a=4], %z: f32[b=4], %w: f32[3, c=4]) {
        %y = aten::dot(%x, %z)
        return %y, %w
      })";
  const std::string silent =
      Edited(Written(Parse(absl::StrReplaceAll(kText, {{"b=4", "a"}}))),
             [](onnx::ModelProto& model) {
               model.mutable_graph()
                   ->mutable_input(1)
                   ->mutable_type()
                   ->mutable_tensor_type()
                   ->mutable_shape()
                   ->mutable_dim(0)
                   ->set_dim_param("b");
             });
  const Verification verification = Verified(Parse(kText), silent);
  EXPECT_EQ(verification.outcome(), Outcome::kPassed);
  EXPECT_THAT(verification.ToString(), Mentions({"a=3, b=3, c=0"}));
}

TEST(Trials, LetAnotherExportersFileFailAtSizeZero) {
  constexpr std::string_view kText = "graph(%x: f32[n=4]) { $ return %y }";
  const Program source =
      Parse(absl::StrReplaceAll(kText, {{"$", "%y = aten::sub(%x, %x)"}}));
  const auto verified = [&](const std::string& producer) {
    return Verified(source,
                    Edited(Written(Parse(absl::StrReplaceAll(
                               kText, {{"$",
                                        "%first = aten::select(%x, 0, 0) %zero "
                                        "= aten::sub(%first, %first) "
                                        "%y = aten::mul(%x, %zero)"}}))),
                           [&](onnx::ModelProto& model) {
                             model.set_producer_name(producer);
                             model.clear_metadata_props();
                           }));
  };
  EXPECT_THAT(verified("ferry").DescribeDifference(),
              Mentions({"n=0", "the export fails"}));
  EXPECT_EQ(verified("pytorch").outcome(), Outcome::kPassed);
  EXPECT_THAT(verified("pytorch").notes,
              testing::Contains(Mentions({"a size is 0"})));
}

TEST(Trials, PadAMaskOfOnesOnEitherSide) {
  constexpr std::string_view kText = R"(
      graph(%x: f32[1, 6], %mask: i64[1, 6]) {
        $
        %y = aten::mul(%x, %used)
        return %y
      })";
  const Tensors example = {Randn({1, 6}), Full({1, 6}, 1).to(DType::kI64)};
  const auto taking = [&](std::string_view used) {
    return Difference(kText, "%used = aten::clone(%mask)", used, example);
  };
  EXPECT_THAT(taking("%used = aten::ones_like(%mask)"), Mentions({"differs"}));
  // These take the mask for a length, from the one side or the other.
  for (const char* descending : {"True", "False"}) {
    EXPECT_THAT(taking(absl::StrCat("%used, %order = aten::sort(%mask, 1, ",
                                    descending, ")")),
                Mentions({"differs"}));
  }
}

TEST(Trials, ReachAnIdThatTheExampleLacks) {
  ManualSeed(0);
  const nn::Embedding table(30000, 2);
  const Inputs example(Ints({3}, {5, 6, 7}));
  const auto wrong = [&](const Tensor& ids) {
    return table.forward(ids) * ((ids == 12345).unsqueeze(1) + 1);
  };
  EXPECT_THAT(Verified(*Trace(table, example), Written(*Trace(wrong, example)))
                  .DescribeDifference(),
              Mentions({"with 12345"}));
}

TEST(Trials, ReachBothSidesOfComparisonsInEitherGraph) {
  EXPECT_THAT(WrongWhere("graph(%x: f32[8])", "%odd = aten::gt(%x, 4000.0)"),
              Mentions({"differs"}));
  EXPECT_THAT(WrongWhere("graph(%x: f32[8])", "%odd = aten::eq(%x, 0.75)"),
              Mentions({"differs"}));
  // The export drops a bound that the source has.
  EXPECT_THAT(Difference("graph(%x: f32[8]) { %y = $ return %y }",
                         "aten::clamp(%x, 0.0, 50000.0)", "aten::relu(%x)"),
              Mentions({"differs"}));
}

TEST(Trials, DoNotTakeAnAxisForANumberThatIsCompared) {
  const auto probed = [](std::string_view addend) {
    const std::string text = absl::StrCat(
        R"(graph(%x: f32[n=2,1,1,1,1,1,1,1]) {
          %n = aten::sym_size(%x, 0)
          %steps = aten::arange(%n)
          %count = aten::sum(%steps)
          %a = aten::unsqueeze(%count, 0)
          %b = aten::add(%a, )",
        addend, R"()
          %c = aten::expand(%b, [1, 1, 1, 1, 1, 1, 1, 1])
          %d = aten::squeeze(%c, 7)
          %y = aten::ge(%d, 0)
          return %y })");
    return Verified(Parse(text), Written(Parse(text))).ToString();
  };
  EXPECT_THAT(probed("7"), Mentions({"n=7 ", "n=8 "}));
  EXPECT_THAT(probed("0"), testing::Not(Mentions({"n=8 "})));
}

// The export starts before the source has accepted the inputs.
TEST(Trials, AbandonARunOnInputsThatTheSourceRejects) {
  const auto program = [] {
    return With(Parse(R"(graph(%i: i64[n=2], %x: f32[3]) {
      %j = aten::sub(%i, 1000)
      %k = aten::mul(%j, %j)
      %y = aten::index_select(%x, 0, %k)
      return %y })"),
                {Ints({2}, {999, 1001}), Floats({3}, {1, 2, 3})});
  };
  const Verification found = Verified(program(), Written(program()));
  EXPECT_EQ(found.outcome(), Outcome::kPassed) << found.ToString();
  EXPECT_GT(found.trials.size(), 3);
}

TEST(Trials, UseFreshValuesForADummyExample) {
  EXPECT_THAT(Difference("graph(%x: f32[8]) { %y = aten::$(%x) return %y }",
                         "tanh", "sin", {Full({8}, 0.0)}),
              Mentions({"fresh values"}));
}

TEST(Trials, SayWhichEndOfARangeIsBeyondTheBudget) {
  constexpr std::string_view kText = R"(
      size n = 4 min 1 max 900000000
      graph(%x: u8[n]) {
        %y = aten::flip(%x, [0])
        return %y
      })";
  EXPECT_THAT(Verified(Parse(kText), Written(Parse(kText))).NotChecked(),
              testing::ElementsAre(Mentions({"n=900000000", "--thorough"})));
}

TEST(Trials, AreLargerIfThorough) {
  constexpr std::string_view kText =
      "graph(%x: f32[n=4]) { %y = aten::slice(%x, 0, 0, $) return %y }";
  EXPECT_THAT(Difference(kText, "None", "2048", {}, {.thorough = true}),
              Mentions({"n=4099"}));
}

TEST(Weights, ARowThatNoInputReadsIsCompared) {
  ManualSeed(0);
  const nn::Embedding table(30000, 4);
  const Inputs example(Ints({2}, {5, 6}));
  const std::string right = Written(*Trace(table, example)),
                    half = Written(*Trace(table, example),
                                   {.precision = Precision::kFp16});
  EXPECT_EQ(Verified(*Trace(table, example), right).outcome(),
            Outcome::kPassed);
  table.weight[{20001, 2}] += 0.01;
  for (const std::string& path : {right, half}) {
    EXPECT_THAT(
        Verified(*Trace(table, example), path, {.precision = DType::kF16})
            .DescribeDifference(),
        Mentions({"(Gather)", "at [20001, 2]", "1 of 120000 differs"}));
  }
}

TEST(Weights, AreComparedWhenTransposedOrNormalized) {
  ManualSeed(0);
  const nn::Linear linear(80, 80);
  const nn::Conv2d conv(4, 6, 3);
  const nn::BatchNorm norm(6);
  norm.state_dict()["running_var"].add_(Rand({6}));
  // The changed elements only ever meet zeros.
  const Tensor most = Full({80}, 1.0), some = Full({4, 1, 1}, 1.0);
  most[7] = 0;
  some[2] = 0;
  const auto model = [&](const Tensor& x, const Tensor& image) {
    return Tensors{linear.forward(x * most),
                   norm.forward(conv.forward(image * some))};
  };
  const Inputs example(Randn({2, 3, 80}), Randn({1, 4, 5, 5}));
  const auto difference = [&](const std::string& path) {
    return Verified(*Trace(model, example), path).DescribeDifference();
  };
  std::string path = Written(*Trace(model, example));
  EXPECT_EQ(difference(path), "");
  linear.weight[{3, 7}] += 0.001;
  EXPECT_THAT(difference(path), Mentions({"(MatMul)", "at [7, 3]"}));
  path = Written(*Trace(model, example));
  conv.weight[{5, 2, 1, 1}] += 0.001;
  EXPECT_THAT(difference(path), Mentions({"(Conv)", "at [5, 2, 1, 1]"}));
}

TEST(Weights, ThatTheSourceChangesAreNoDifference) {
  ManualSeed(0);
  const Tensor weight = Randn({10, 4});
  const auto model = [&](const Tensor& ids) {
    return weight.clamp(-1, 1).call("index_select", {0, ids});
  };
  EXPECT_OK(Export(model, Inputs(Ints({2}, {5, 6})), "",
                   {.verification = {.strict = true}}));
}

TEST(Verification, DoesNotPairValuesThatOnlyShareAName) {
  const auto program = [](std::string_view last) {
    Program parsed =
        Parse(absl::StrCat(R"(
        graph(%x: f32[4, 6]) {
          %a = aten::detach(%x)
          %b = aten::sum(%a, [1])
          %c = aten::)",
                           last, "(%b)\n%d = aten::neg(%c) return %d }"));
    for (const int node : {0, 1})
      parsed.graph.nodes[node]->output()->name = "y";
    return parsed;
  };
  const Verification verification =
      Verified(program("sin"), Written(program("cos")));
  ASSERT_TRUE(verification.divergence);
  EXPECT_EQ(verification.divergence->source_op, "aten::sin");
}

class Flags : public testing::Test {
 protected:
  static std::string Saved(const std::vector<std::string>& names,
                           const Tensors& tensors) {
    const std::string path = NewPath("tensors.npz");
    std::vector<ValueInfo> declared;
    std::vector<HostValue> values;
    for (size_t i = 0; i < names.size(); ++i) {
      declared.push_back({names[i], tensors[i].dtype()});
      values.emplace_back(tensors[i].data());
    }
    EXPECT_OK(WriteValues(path, declared, values));
    return path;
  }

  const Tensor x_ = Randn({3});
  const std::string source_ = test::WriteFile("model.txt", R"(
      graph(%x: f32[3]) {
        %y = aten::sin(%x)
        %z = aten::cos(%x)
        return %y, %z
      })"),
                    inputs_ = "--inputs=" + Saved({"x"}, {x_}),
                    out_ = NewPath();
};

TEST_F(Flags, ExpectedOutputsAreAWitness) {
  const std::string right = Saved({"arr_0", "arr_1"}, {x_.sin(), x_.cos()}),
                    wrong =
                        Saved({"arr_0", "arr_1"}, {x_.sin(), x_.cos() * 1.01});
  const auto exported = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"export", source_, "-o", out_});
    return Ferry(flags);
  };
  test::Exit exit = exported({inputs_, "--expected", wrong});
  EXPECT_EQ(exit.code, 3);
  EXPECT_THAT(exit.err,
              Mentions({"from the expected outputs", "output.1: at"}));
  EXPECT_FALSE(std::filesystem::exists(out_));
  EXPECT_EQ(exported({inputs_, "--expected", wrong, "--outputs=output.1"}).code,
            3);
  EXPECT_EQ(exported({inputs_, "--expected", wrong, "--outputs=output.0"}).code,
            0);
  EXPECT_EQ(exported({inputs_, "--expected", right}).code, 0);
  EXPECT_EQ(Ferry({"verify", source_, out_, inputs_, "--expected", wrong}).code,
            3);

  exit = exported({"--expected", right});
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err, Mentions({"no example"}));
  exit = exported({inputs_, "--expected", Saved({"y"}, {x_})});
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err, Mentions({"1 tensor", "gives 2"}));
}

TEST_F(Flags, ExpectedOutputsNeedNoEvaluator) {
  const std::string opaque = test::WriteFile(
      "opaque.txt", "graph(%x: f32[3]) { %y = mylib::wave(%x) return %y }");
  const std::string path =
      Written(Parse("graph(%x: f32[3]) { %y = aten::sin(%x) return %y }"));
  const auto code = [&](const Tensor& expected) {
    return Ferry({"verify", opaque, path, inputs_, "--expected",
                  Saved({"output"}, {expected})})
        .code;
  };
  EXPECT_EQ(code(x_.sin()), 0);
  EXPECT_EQ(code(x_.cos()), 3);
}

TEST_F(Flags, StrictFailsForWhatWasNotChecked) {
  constexpr std::string_view kNoisy =
      "graph(%x: f32[3]) { %y = aten::rand_like(%x) return %y }";
  const std::string noisy = test::WriteFile("noisy.txt", kNoisy);
  const test::Exit exit = Ferry({"export", noisy, "-o", out_, "--strict"});
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err, Mentions({"strict", "its values are random"}));
  EXPECT_FALSE(std::filesystem::exists(out_));
  EXPECT_EQ(Ferry({"export", noisy, "-o", out_}).code, 0);
  EXPECT_EQ(Ferry({"verify", noisy, out_, "--strict"}).code, 1);
  EXPECT_THAT(ErrorOf(Verify(Parse(kNoisy), out_, {.strict = true})),
              Mentions({"strict"}));
  EXPECT_EQ(Ferry({"export", source_, "-o", out_, "--strict"}).code, 0);
}

TEST_F(Flags, OutputIsBriefUnlessVerbose) {
  std::string params, nodes, results;
  for (int i = 0; i < 300; ++i) {
    absl::StrAppend(&params, i > 0 ? ", " : "", "%x", i, ": f32[n", i, "=2]");
    absl::StrAppend(&nodes, "%y", i, " = aten::rand_like(%x", i, ")\n");
    absl::StrAppend(&results, i > 0 ? ", " : "", "%y", i);
  }
  const std::string wide = test::WriteFile(
      "wide.txt",
      absl::StrCat("graph(", params, ") {", nodes, "return ", results, "}"));
  const test::Exit brief = Ferry({"export", wide, "-o", out_});
  EXPECT_EQ(brief.code, 0);
  EXPECT_LT(brief.out.size() + brief.err.size(), 1000)
      << brief.out << brief.err;
  EXPECT_THAT(brief.out, Mentions({"and 299 like it", "partly checked"}));
  EXPECT_EQ(brief.err,
            "warning: not checked: output.0, output.1, output.2 and 297 more: "
            "its values are random; its type and shape agree\n");
  EXPECT_THAT(Ferry({"export", wide, "-o", out_, "--verbose"}).out,
              Mentions({"x299", "output.299"}));
}

}  // namespace
}  // namespace ferry
