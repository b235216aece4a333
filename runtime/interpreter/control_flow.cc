// If, Loop and Scan. An error in `c` counts, whatever these return.
#include <algorithm>
#include <iterator>
#include <utility>

#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/interpreter/executor.h"
#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"

namespace ferry::runtime {
namespace {

const Tensor& AsTensor(Compute& c, const Value& value) {
  static const Tensor* const absent = new Tensor();
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr)
    c.Fail("its body gives something else where a tensor is needed");
  return tensor != nullptr ? *tensor : *absent;
}

int64_t Entry(const Call& c, std::string_view list, size_t i) {
  const Dims& values = c.attribute(list).ints;
  return i < values.size() ? values[i] : 0;
}

// Carries values from one trip of a body to the next, and collects the outputs
// that follow them.
class Iteration {
 public:
  // The body's first `skipped` outputs are not the node's.
  Iteration(Call& c, const Graph& body, int first_input, int carried,
            size_t skipped)
      : c_(c), body_(body), skipped_(skipped) {
    for (int i = 0; i < carried; ++i)
      carried_.push_back(c.value(first_input + i));
    if (body.outputs.size() < skipped + carried_.size()) {
      c.Fail("its body has too few outputs");
    } else {
      collected_.resize(body.outputs.size() - skipped - carried_.size());
    }
  }

  // Moves them out, so that the body can free them.
  void AppendCarried(Values& arguments) {
    std::ranges::move(carried_, std::back_inserter(arguments));
  }

  void Record(Values results) {
    auto result = results.begin() + skipped_;
    for (Value& value : carried_) value = std::move(*result++);
    for (Sequence& trips : collected_) trips.push_back(AsTensor(c_, *result++));
  }

  Values Finish() {
    Values outputs = std::move(carried_);
    for (size_t i = 0; i < collected_.size() && c_.ok(); ++i) {
      Sequence& trips = collected_[i];
      if (Entry(c_, "scan_output_directions", i) != 0)
        std::ranges::reverse(trips);
      const int64_t axis = Entry(c_, "scan_output_axes", i);
      outputs.emplace_back(
          trips.empty()
              ? Empty(body_.declared_outputs[skipped_ + outputs.size()], axis)
              : Stack(c_, trips, axis));
    }
    return outputs;
  }

 private:
  // Without a trip, only the body's declaration tells the type and shape.
  Tensor Empty(const ValueInfo& info, int64_t axis) {
    if (info.dtype == DType::kUnknown)
      return c_.Fail(
          "it makes no trip, and its body does not declare the type of '",
          info.name, "'");
    Dims shape;
    for (const DeclaredDim& dim :
         info.dims.value_or(std::vector<DeclaredDim>()))
      shape.push_back(dim.size.value_or(0));
    return c_.New(info.dtype,
                  Inserted(shape, c_.Axis(axis, std::ssize(shape) + 1), 0));
  }

  Call& c_;
  const Graph& body_;
  size_t skipped_;
  Values carried_;
  std::vector<Sequence> collected_;
};

}  // namespace

absl::StatusOr<Values> Executor::RunIf(Step& step, Call& c, Frame& frame) {
  const bool holds = c.Int(c.input(0)) != 0;
  if (!c.ok()) return Values();
  if (standard_function_ == nullptr) {
    std::vector<BranchCount>& branches = setting_.report.branches;
    const auto [entry, is_new] =
        branch_entries_.try_emplace(&step, branches.size());
    if (is_new) branches.push_back({NameOf(step.node)});
    ++(holds ? branches[entry->second].then_count
             : branches[entry->second].else_count);
  }
  return RunGraph(step.subgraphs[holds ? "then_branch" : "else_branch"], {},
                  frame);
}

absl::StatusOr<Values> Executor::RunLoop(Step& step, Call& c, Frame& frame) {
  Graph& body = step.subgraphs["body"];
  Iteration iteration(c, body, 2, c.input_count() - 2, 1);
  const int64_t limit = c.Int(c.input(0), INT64_MAX);
  Tensor condition =
      c.input(1).present() ? c.input(1) : Scalar(DType::kBool, 1);
  for (int64_t trip = 0; trip < limit && c.Int(condition) != 0 && c.ok();
       ++trip) {
    FERRY_RETURN_IF_ERROR(CountTrip());
    Values arguments = {IntScalar(trip), condition};
    iteration.AppendCarried(arguments);
    FERRY_ASSIGN_OR_RETURN(Values results,
                           RunGraph(body, std::move(arguments), frame));
    // Without a condition to start from, ONNX ignores the body's.
    if (c.input(1).present()) condition = AsTensor(c, results[0]);
    iteration.Record(std::move(results));
  }
  return iteration.Finish();
}

absl::StatusOr<Values> Executor::RunScan(Step& step, Call& c, Frame& frame) {
  Graph& body = step.subgraphs["body"];
  const int64_t scanned = c.IntAttribute("num_scan_inputs");
  if (scanned < 1 || scanned > c.input_count())
    return Values(c.Fail("num_scan_inputs cannot be ", scanned));
  const int carried = c.input_count() - scanned;
  Dims axes;
  for (int i = 0; i < scanned; ++i) {
    const Tensor& x = c.input(carried + i);
    axes.push_back(c.Axis(Entry(c, "scan_input_axes", i), x.rank()));
    if (x.dim(axes[i]) != c.input(carried).dim(axes[0]))
      c.Fail("the inputs that it scans differ in length");
  }
  Iteration iteration(c, body, 0, carried, 0);
  for (int64_t trip = 0, length = c.input(carried).dim(axes[0]);
       trip < length && c.ok(); ++trip) {
    FERRY_RETURN_IF_ERROR(CountTrip());
    Values arguments;
    iteration.AppendCarried(arguments);
    for (int i = 0; i < scanned; ++i) {
      const bool backward = Entry(c, "scan_input_directions", i) != 0;
      arguments.emplace_back(Pick(c, c.input(carried + i), axes[i],
                                  backward ? length - 1 - trip : trip));
    }
    if (!c.ok()) break;
    FERRY_ASSIGN_OR_RETURN(Values results,
                           RunGraph(body, std::move(arguments), frame));
    iteration.Record(std::move(results));
  }
  return iteration.Finish();
}

}  // namespace ferry::runtime
