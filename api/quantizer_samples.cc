#include "ferry/api/quantizer_samples.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/api/checkpoint_samples.h"
#include "ferry/api/made_up_text.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/runtime/verify/fresh_inputs.h"
#include "ferry/runtime/verify/work.h"

namespace ferry {
namespace {

using quantize::Batch;

absl::StatusOr<Batch> ExampleOf(const Program& program,
                                const SourceFacts& facts) {
  const auto& params = program.graph.params;
  if (program.examples.size() == params.size()) {
    Batch example = {program.examples};
    // Some targets take several tokens only from an empty cache.
    for (size_t i = 0; i < params.size(); ++i) {
      if (facts.example_is_made_up && IsCache(*params[i]) &&
          params[1]->name != "attention_mask")
        example.stored[i] = example.stored[i].Slice(2, 0, 0);
    }
    return example;
  }
  constexpr int64_t kUsualSize = 8, kMostElements = 1 << 26;
  Bindings sizes;
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    sizes.values[symbol.name] = symbol.example.value_or(
        std::clamp(kUsualSize, symbol.range.min, symbol.range.max));
  }
  const auto size_of = [&](const Expr& size) {
    return sizes.Of(program.sizes.Simplify(size)).value_or(1);
  };
  for (const auto& param : params) {
    if (CountElements(verify::ShapeAt(*param, size_of))
            .value_or(kMostElements) >= kMostElements) {
      return Invalid("the input ", param->name,
                     " is too large to make up; give samples with --inputs");
    }
  }
  return Batch{verify::MakeUpInputs(program, size_of)};
}

// Inputs like the example on which the model runs, as verification draws them.
std::vector<Batch> DrawLike(const Batch& example, const Program& program) {
  constexpr double kWork = 4e9, kMostDraws = 8;
  const std::vector<HostTensor> inputs = example.Load(program);
  verify::RoleFinder roles(program, inputs);
  double work = 1;
  const eval::Options watching = {
      .observer = [&](const Node& node, auto,
                      auto results) { roles.SeeNode(node, results); },
      .hook =
          [&](const Node& primitive, eval::Invocation& call,
              Arg (*kernel)(const eval::Invocation&)) {
            work += verify::WorkOf(primitive, call);
            roles.SeePrimitive(primitive, call);
            return kernel(call);
          }};
  const auto run = eval::Evaluate(program, inputs, watching);
  if (!run.ok()) return {};
  verify::FreshInputs fresh(program, inputs, roles.Roles());
  const Bindings sizes = Bindings::OfInputs(program, inputs);
  std::vector<Batch> batches;
  for (int i = 0; i < std::clamp(kWork / work, 1.0, kMostDraws); ++i) {
    Batch drawn = {fresh.Draw(
        [&](const Expr& size) {
          return sizes.Of(program.sizes.Simplify(size)).value_or(1);
        },
        verify::Padding::kRight, /*fresh_data=*/true)};
    if (eval::Evaluate(program, drawn.stored,
                       {.max_loop_trips = 100 * run->loop_trips + 100})
            .ok())
      batches.push_back(std::move(drawn));
  }
  return batches;
}

}  // namespace

absl::StatusOr<QuantizerSamples> ChooseSamples(const Program& primitives,
                                               const ExportOptions& options,
                                               const SourceFacts& facts) {
  QuantizerSamples samples;
  if (facts.lacks_samples) {
    samples.warnings.emplace_back(
        "the decoder is not calibrated, since the samples have no "
        "decoder_input_ids");
  }
  if (options.calibration) {
    FERRY_ASSIGN_OR_RETURN(
        samples.taken, quantize::SplitSamples(*options.calibration, primitives,
                                              samples.warnings));
    // A budget rests on them, so it gets more.
    samples.held_out = HoldOut(options.max_error ? 4 : 8, samples.taken);
    samples.measured_on =
        Counted(CountSamples(samples.held_out), "held-out sample");
    samples.given = CountSamples(samples.taken);
  }
  // Beside the user's samples, such text keeps a model from forgetting other
  // subjects.
  MadeUpText text;
  if (facts.is_checkpoint &&
      (samples.held_out.empty() || options.precision == Precision::kInt4))
    text = MakeUpText(primitives, /*may_generate=*/!options.calibration);
  samples.are_many = options.calibration || text.is_long;
  const bool is_made_up =
      samples.held_out.empty() &&
      (facts.example_is_made_up ||
       primitives.examples.size() != primitives.graph.params.size());
  if (is_made_up && !text.batches.empty()) {
    samples.held_out = HoldOut(10, text.batches);
    samples.measured_on =
        Counted(samples.held_out.size() * samples.held_out[0].stored[0].numel(),
                text.is_generated ? "generated token" : "random token");
  } else if (samples.held_out.empty()) {
    FERRY_ASSIGN_OR_RETURN(const Batch example, ExampleOf(primitives, facts));
    samples.held_out = {example};
    samples.measured_on = is_made_up ? "made-up inputs" : "the example";
  }
  std::ranges::move(text.batches, std::back_inserter(samples.taken));
  if (samples.taken.empty())
    samples.taken = DrawLike(samples.held_out[0], primitives);
  if (is_made_up && options.max_error) {
    samples.warnings.emplace_back(
        "the error budget is met on made-up inputs, which says little of real "
        "ones; give samples with --calibration");
  }
  return samples;
}

}  // namespace ferry
