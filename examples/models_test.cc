#include "ferry/core/tensor_files/tensor_files.h"
#include "ferry/examples/branching.h"
#include "ferry/examples/decoder_step.h"
#include "ferry/examples/files.h"
#include "ferry/examples/recommenders.h"
#include "ferry/examples/translation.h"
#include "ferry/tests/support/support.h"

namespace ferry::examples {
namespace {

using test::ErrorOf;
using test::ExpectRuns;
using test::Mentions;
using test::NewPath;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

void ExpectProved(const absl::StatusOr<Exported>& exported) {
  ASSERT_OK(exported);
  EXPECT_EQ(exported->backend(), "dynamo");
  EXPECT_THAT(exported->warnings(), IsEmpty());
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed)
      << exported->verification()->ToString();
}

TEST(Digits, ReadsTenHeldOutImages) {
  const std::string path = NewPath(), results = NewPath("results.npz");
  ASSERT_EQ(
      test::Ferry({"export", "examples/digits/model.pt2", "-o", path}).code, 0);
  ASSERT_EQ(test::Ferry({"run", path, "--inputs", "examples/digits/images.npz",
                         "-o", results})
                .code,
            0);
  const auto file = ReadTensorFile(results);
  ASSERT_OK(file);
  EXPECT_THAT(file->tensors[0].tensor.ToInts(),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST(Files, ScriptedModelIsReadExportedAndRun) {
  auto source = ReadScripted("tests/torchscript/fixtures/scripted_cnn.pt");
  ASSERT_OK(source);
  const std::string path = NewPath();
  ASSERT_OK(Export(*std::move(source), path));
  const auto scores = Classify(path, Randn({5, 2, 8, 8}).data());
  ASSERT_OK(scores);
  EXPECT_EQ(scores->at(0).shape()[0], 5);
}

TEST(Branching, CondBecomesIf) {
  const MlpWithCond model;
  const std::string path = NewPath();
  const auto exported = Export(model, Inputs(Randn({2, 3})), path,
                               {.dynamic_shapes = Sizes{kNone, 3}});
  ASSERT_NO_FATAL_FAILURE(ExpectProved(exported));
  EXPECT_THAT(test::OperatorsOf(*exported), Contains(Key("If")));
  for (const int batch : {1, 2, 7}) {
    ExpectRuns(path, model, Rand({batch, 3}) + 5);
    ExpectRuns(path, model, Rand({batch, 3}) - 5);
  }
}

TEST(Branching, PlainIfFallsBackToLegacy) {
  const MlpWithIf model;
  const std::string path = NewPath();
  const Inputs example(Rand({2, 3}) + 5);
  const auto exported =
      Export(model, example, path, {.dynamic_shapes = Sizes{kNone, 3}});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->backend(), "legacy");
  ASSERT_EQ(exported->attempts().size(), 2);
  EXPECT_THAT(exported->warnings(),
              ElementsAre(Mentions({"dynamo failed", "branching.h:", "Cond("}),
                          Mentions({"right only where"})));
  ASSERT_EQ(exported->assumptions().size(), 1);
  for (const int batch : {1, 2, 7})
    ExpectRuns(path, model, Rand({batch, 3}) + 5);

  EXPECT_THAT(
      ErrorOf(Export(model, example, "", {.backend = "dynamo"})),
      Mentions({"branches on the value of a tensor", "branching.h:", "Cond("}));
}

TEST(Recommenders, DeepInterestNetworkTakesAnyBatchAndHistory) {
  const DeepInterestNetwork model;
  const auto inputs = InputsFor(model.Features());
  ASSERT_OK(inputs);
  const std::string path = NewPath();
  const auto exported = Export(model, Inputs(inputs->example), path,
                               {.dynamic_shapes = inputs->shapes});
  ASSERT_NO_FATAL_FAILURE(ExpectProved(exported));
  EXPECT_THAT(exported->ToString(),
              Mentions({"%history: i64[batch_size, history_length]"}));
  for (const auto& [batch, length] : {std::pair(1, 1), {3, 9}, {8, 2}})
    ExpectRuns(path, model,
               InputsFor(model.Features(), batch, length)->example);
}

TEST(Recommenders, EachTowerExportsWithOnlyItsInputs) {
  const Dssm model;
  std::vector<Feature> all = Dssm::UserFeatures();
  std::ranges::copy(Dssm::ItemFeatures(), std::back_inserter(all));
  const auto inputs = InputsFor(all);
  ASSERT_OK(inputs);
  for (const bool user : {true, false}) {
    const std::string path = NewPath();
    ExpectProved(Export(model, Inputs(inputs->example), path,
                        {.dynamic_shapes = inputs->shapes,
                         .outputs = {user ? "user" : "item"}}));
    for (const auto& [batch, length] : {std::pair(1, 1), {5, 7}}) {
      ExpectRuns(path, user ? *model.user_tower : *model.item_tower,
                 InputsFor(user ? Dssm::UserFeatures() : Dssm::ItemFeatures(),
                           batch, length)
                     ->example);
    }
  }
}

// The last row ends with padding.
Tensor Sentences(int batch, int length) {
  Tensor tokens = RandInt(2, kVocabulary, {batch, length});
  tokens[{-1, Slice(length / 2 + 1)}] = kPad;
  return tokens;
}

TEST(Translation, IsPureOnnxWithOneCopyOfTheEmbeddings) {
  const Translator model;
  const std::string path = NewPath();
  const Dim batch("batch");
  const auto exported =
      Export(model,
             Inputs(Named("source", Sentences(2, 5)),
                    Named("target", Sentences(2, 4))),
             path,
             {.dynamic_shapes = ShapeList{Sizes{batch, Dim("source_length")},
                                          Sizes{batch, Dim("target_length")}}});
  ASSERT_NO_FATAL_FAILURE(ExpectProved(exported));
  EXPECT_THAT(test::OperatorsOf(*exported),
              Not(Contains(Key(Mentions({"::"})))));
  int tables = 0;
  Walk(exported->onnx().program.graph, [&](const Node& node) {
    const HostTensor* weight = node.arg(0).tensor();
    tables += weight != nullptr && weight->numel() == kVocabulary * kModelWidth
                  ? 1
                  : 0;
  });
  EXPECT_EQ(tables, 1);
  ExpectRuns(path, model, Sentences(1, 1), Sentences(1, 1));
  ExpectRuns(path, model, Sentences(3, 9), Sentences(3, 6));
}

TEST(Translation, DecoderTakesTheEncodersDict) {
  const Translator model;
  const std::string path = NewPath();
  const Dim batch("batch");
  const auto exported = Export(
      *model.decoder,
      Inputs(Named("tokens", Sentences(2, 4)),
             Named("encoder_out", model.encoder(Sentences(2, 5)))),
      path,
      {.dynamic_shapes = {
           {"tokens", Sizes{batch, kNone}},
           {"encoder_out", Axes{{0, batch}, {1, Dim("source_length")}}}}});
  ASSERT_NO_FATAL_FAILURE(ExpectProved(exported));
  EXPECT_THAT(exported->ToString(),
              Mentions({"encoder_out.padding: bool[batch, source_length]"}));
  ExpectRuns(path, *model.decoder, Sentences(3, 2),
             model.encoder(Sentences(3, 7)));
}

class DecodingAtSizeOne : public testing::Test {
 protected:
  static Cache Past(int batch, int length) {
    return {Randn({batch, 2, length, 4}), Randn({batch, 2, length, 4})};
  }

  absl::StatusOr<Exported> ExportWith(
      SizeOblivious policy, const std::string& backend = "auto") const {
    const Dim batch("batch");
    return Export(
        model_, Inputs(Named("x", Randn({1, 1, 8})), Named("past", Past(1, 1))),
        path_,
        {.backend = backend,
         .dynamic_shapes = {{"x", Sizes{batch, Dim("length"), 8}},
                            {"past",
                             Axes{{0, batch}, {2, Dim("past_length")}}}},
         .size_oblivious = policy});
  }

  DecoderStep model_;
  std::string path_ = NewPath();
};

TEST_F(DecodingAtSizeOne, OffTakesTheSizesAsFixed) {
  EXPECT_THAT(ErrorOf(ExportWith(SizeOblivious::kOff)),
              Mentions({"x:0, x:1, past.keys:0", "taken as fixed"}));
}

TEST_F(DecodingAtSizeOne, OnKeepsThemSymbolicButMustSettleTheOptionalQuestion) {
  for (const SizeOblivious policy :
       {SizeOblivious::kOn, SizeOblivious::kAuto}) {
    EXPECT_THAT(ErrorOf(ExportWith(policy, "dynamo")),
                Mentions({"decoder_step.h:", "--range length=0:1"}));
    ASSERT_OK(ExportWith(policy));
    ExpectRuns(path_, model_, Randn({3, 1, 8}), Past(3, 6));
    const Cache past = Past(1, 2);
    EXPECT_THAT(
        ErrorOf(test::RunInOnnxRuntime(
            path_, test::DataOf({Randn({1, 3, 8}), past.keys, past.values}))),
        Mentions({"length <= 1"}));
  }
}

TEST_F(DecodingAtSizeOne, HalfIsRightAtEverySize) {
  const auto exported = ExportWith(SizeOblivious::kHalf);
  ASSERT_NO_FATAL_FAILURE(ExpectProved(exported));
  EXPECT_THAT(AxesOfSizeZeroOrOne(exported->source()),
              ElementsAre("x:0", "x:1", "past.keys:0", "past.keys:2",
                          "past.values:0", "past.values:2"));
  for (const auto& [batch, length, past] :
       {std::tuple(1, 1, 1), {3, 1, 6}, {2, 5, 3}, {2, 4, 0}})
    ExpectRuns(path_, model_, Randn({batch, length, 8}), Past(batch, past));
}

}  // namespace
}  // namespace ferry::examples
