#include "ferry/core/trace/control_flow.h"

#include "ferry/core/base/status_macros.h"
#include "ferry/core/trace/call_site.h"
#include "ferry/core/trace/context.h"

namespace ferry::trace {
namespace {

// Appends the leaves, if they are sound and nest as `wanted`. The first call
// with an empty `wanted` sets it.
absl::Status Append(const Flat& flat, std::optional<Tree>& wanted,
                    const LocationPtr& location, TracedValues& traced_values) {
  const TracedValues leaves = TracedValuesOf(flat.tensors);
  FERRY_RETURN_IF_ERROR(StatusOf(leaves));
  if (wanted && *wanted != flat.tree)
    return ErrorAt(location,
                   "the results are nested differently on different paths");
  wanted = flat.tree;
  traced_values.insert(traced_values.end(), leaves.begin(), leaves.end());
  return absl::OkStatus();
}

Tensors Carried(const TracedValues& params) {
  return TensorsOf({params.begin() + 1, params.end()});
}

absl::StatusOr<Tensors> RunLoop(TracedValues args, const Flat& initial,
                                const Body& body, const LocationPtr& location) {
  for (const Tensor& tensor : initial.tensors) args.push_back(tensor.traced());
  FERRY_RETURN_IF_ERROR(StatusOf(args));
  FERRY_ASSIGN_OR_RETURN(const TracedValues results,
                         Context::Current().Loop(args, body, location));
  return TensorsOf(results);
}

}  // namespace

absl::StatusOr<Tensors> FlatCond(const Operand& condition,
                                 const FlatBranch& then,
                                 const FlatBranch& otherwise, Here here) {
  FERRY_RETURN_IF_ERROR(StatusOf({condition.traced()}));
  const LocationPtr location = CallSite::Locate(here);
  std::optional<Tree> nesting;
  const auto region = [&](const FlatBranch& branch) -> Body {
    return [&](const TracedValues&) -> absl::StatusOr<TracedValues> {
      TracedValues results;
      FERRY_RETURN_IF_ERROR(Append(branch(), nesting, location, results));
      return results;
    };
  };
  FERRY_ASSIGN_OR_RETURN(const TracedValues results,
                         Context::Current().If(condition.traced(), region(then),
                                               region(otherwise), location));
  return TensorsOf(results);
}

absl::StatusOr<Tensors> FlatWhile(
    const std::function<Operand(const Tensors&)>& goes_on,
    const std::function<Flat(const Tensors&)>& body, const Flat& initial,
    Here here) {
  const LocationPtr location = CallSite::Locate(here);
  std::optional<Tree> nesting = initial.tree;
  const Body region =
      [&](const TracedValues& params) -> absl::StatusOr<TracedValues> {
    const Flat next = body(Carried(params));
    TracedValues results = {nullptr};
    FERRY_RETURN_IF_ERROR(Append(next, nesting, location, results));
    results[0] = goes_on(next.tensors).traced();
    FERRY_RETURN_IF_ERROR(StatusOf(results));
    return results;
  };
  const TracedPtr first = goes_on(initial.tensors).traced();
  if (first == nullptr)
    return ErrorAt(location, "the condition of While is None");
  return RunLoop({nullptr, first}, initial, region, location);
}

absl::StatusOr<Tensors> FlatScan(const FlatStep& body, const Flat& initial,
                                 const Tensors& sequences, Here here) {
  const LocationPtr location = CallSite::Locate(here);
  if (sequences.empty())
    return ErrorAt(location, "Scan needs a tensor to go along");
  const SymInt trips = sequences[0].size(0, here);
  TracedValues checks = {Invoke("_assert_scalar",
                                {trips > 0, "Scan needs at least one slice"},
                                {}, here)};
  for (const Tensor& other : std::span(sequences).subspan(1)) {
    checks.push_back(Invoke(
        "_assert_scalar",
        {other.size(0, here) == trips, "the tensors of Scan differ in length"},
        {}, here));
  }
  FERRY_RETURN_IF_ERROR(StatusOf(checks));
  std::optional<Tree> state_nesting = initial.tree, output_nesting;
  const Body region =
      [&](const TracedValues& params) -> absl::StatusOr<TracedValues> {
    Tensors slices;
    for (const Tensor& sequence : sequences)
      slices.push_back(sequence.select(0, SymInt(params[0]), here));
    const auto [next, output] = body(Carried(params), slices);
    TracedValues results = {TracedOf(true)};
    FERRY_RETURN_IF_ERROR(Append(next, state_nesting, location, results));
    FERRY_RETURN_IF_ERROR(Append(output, output_nesting, location, results));
    return results;
  };
  return RunLoop({trips.traced(), nullptr}, initial, region, location);
}

}  // namespace ferry::trace
