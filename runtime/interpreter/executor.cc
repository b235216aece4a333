#include "ferry/runtime/interpreter/executor.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/runtime/device/device.h"
#include "ferry/runtime/ops/deferred.h"

namespace ferry::runtime {
namespace {

// Memory bounds the sizes of other tensors, but not those of an empty one.
// Within this limit, operators can multiply the sizes of two.
constexpr int64_t kMaxEmptyExtent = int64_t{1} << 31;

// What every operator may assume of the shapes of its inputs.
absl::Status CheckShapes(std::span<const Value* const> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(inputs[i]);
    if (tensor == nullptr) continue;
    if (tensor->shape.size() > kMaxTensorRank) {
      return absl::UnimplementedError(absl::StrCat(
          "input ", i, " has more than ", kMaxTensorRank, " axes"));
    }
    if (std::ranges::count(tensor->shape, 0) == 0) continue;
    Dims others = tensor->shape;
    std::erase(others, 0);
    if (CountElements(others).value_or(INT64_MAX) > kMaxEmptyExtent) {
      return absl::UnimplementedError(
          absl::StrCat("input ", i, " is empty, but the other axes of ",
                       MessagePart(*tensor).text, " are too long"));
    }
  }
  return absl::OkStatus();
}

// On a GPU, only constants and what comes of Shape and Size are in host memory.
bool IsSizes(const Value* value) {
  const auto* tensor = std::get_if<Tensor>(value);
  return tensor == nullptr ||
         (tensor->buffer->device == nullptr && tensor->rank() <= 1 &&
          tensor->numel() <= int64_t{kMaxTensorRank});
}

class ObservedNode final : public ExecutedNode {
 public:
  ObservedNode(const Node& node, int depth,
               std::span<const Value* const> inputs, const Values& outputs,
               Compute& reader)
      : node_(node),
        depth_(depth),
        inputs_(inputs),
        outputs_(outputs),
        reader_(reader) {}

  std::string_view name() const override { return node_.name; }
  std::string_view op_type() const override { return node_.op_type; }
  int depth() const override { return depth_; }
  const std::vector<std::string>& input_names() const override {
    return node_.inputs;
  }
  const std::vector<std::string>& output_names() const override {
    return node_.outputs;
  }
  std::optional<HostTensor> input(size_t i) const override {
    return Fetch(i < inputs_.size() ? inputs_[i] : nullptr);
  }
  std::optional<HostTensor> output(size_t i) const override {
    return Fetch(node_.has_output(i) && i < outputs_.size() ? &outputs_[i]
                                                            : nullptr);
  }
  void EvictWeights() const override {
    for (const Value* input : inputs_) {
      if (const auto* tensor = std::get_if<Tensor>(input)) Evict(*tensor);
    }
  }

 private:
  std::optional<HostTensor> Fetch(const Value* value) const {
    const auto* tensor = std::get_if<Tensor>(value);
    if (tensor == nullptr) return std::nullopt;
    HostTensor fetched = reader_.Fetch(*tensor);
    return reader_.ok() ? std::optional(std::move(fetched)) : std::nullopt;
  }

  const Node& node_;
  int depth_;
  std::span<const Value* const> inputs_;
  const Values& outputs_;
  Compute& reader_;
};

}  // namespace

absl::Status StatusOf(const Compute& c) {
  if (c.ok()) return absl::OkStatus();
  return c.unsupported() ? absl::UnimplementedError(c.error())
                         : absl::InvalidArgumentError(c.error());
}

absl::StatusOr<Values> Executor::RunRoutine(Routine& routine, Values inputs) {
  Frame frame(routine.frame_size);
  inputs.resize(routine.graph.inputs.size());
  return RunGraph(routine.graph, std::move(inputs), frame);
}

absl::StatusOr<Values> Executor::RunGraph(Graph& graph, Values inputs,
                                          Frame& frame) {
  if (inputs.size() != graph.inputs.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its subgraph takes ", Counted(graph.inputs.size(), "input"),
        " instead of ", inputs.size()));
  }
  if (depth_ >= kMaxDepth) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "subgraphs and functions are nested more than ", kMaxDepth, " deep"));
  }
  ++depth_;
  const absl::Cleanup leave = [this] { --depth_; };
  for (const auto& [slot, tensor] : graph.constants) {
    if (slot != kOmitted) frame[slot] = tensor;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.inputs[i] != kOmitted)
      frame[graph.inputs[i]] = std::move(inputs[i]);
  }
  for (std::span<Step> rest = graph.steps; !rest.empty();) {
    const absl::StatusOr<size_t> done = RunStep(rest, frame);
    if (!done.ok()) {
      // Do not list every level of a runaway recursion.
      if (depth_ > 4 && absl::IsResourceExhausted(done.status()))
        return done.status();
      return WithContext(done.status(), LabelOf(rest[0].node));
    }
    for (const Step& step : rest.first(*done)) {
      for (const Slot slot : step.releases) frame[slot] = {};
    }
    rest = rest.subspan(*done);
  }
  Values outputs;
  for (const Slot slot : graph.outputs)
    outputs.push_back(slot == kOmitted ? Value() : frame[slot]);
  for (const Slot slot : graph.leftovers) frame[slot] = {};
  return outputs;
}

absl::StatusOr<size_t> Executor::RunStep(std::span<Step> steps, Frame& frame) {
  Step& step = steps[0];
  const bool is_shown = standard_function_ == nullptr;
  Stopwatch* const stopwatch = is_shown ? setting_.stopwatch : nullptr;
  if (stopwatch != nullptr) stopwatch->Start();
  const Value omitted;
  absl::InlinedVector<const Value*, 12> inputs;
  for (const Slot slot : step.inputs)
    inputs.push_back(slot == kOmitted ? &omitted : &frame[slot]);
  if (step.type_rules != nullptr)
    FERRY_RETURN_IF_ERROR(step.type_rules->Check(inputs));
  FERRY_RETURN_IF_ERROR(CheckShapes(inputs));
  Epilogue epilogue = EpilogueFor(step, frame);
  FERRY_ASSIGN_OR_RETURN(Values outputs,
                         Evaluate(step, inputs, frame, epilogue));
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.outputs[i] == kOmitted) continue;
    const auto* tensor =
        i < outputs.size() ? std::get_if<Tensor>(&outputs[i]) : nullptr;
    if (i >= outputs.size() || (tensor != nullptr && !tensor->present())) {
      return absl::InvalidArgumentError(
          absl::StrCat("it has no value for output ", i));
    }
  }
  steps = steps.first(1 + epilogue.taken);
  if (setting_.options.observer && is_shown) {
    const Values none;
    FERRY_RETURN_IF_ERROR(
        Observe(step, inputs, epilogue.taken > 0 ? none : outputs));
  }
  const std::vector<Slot>& slots = steps.back().outputs;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] != kOmitted) frame[slots[i]] = std::move(outputs[i]);
  }
  if (stopwatch != nullptr) {
    stopwatch->Stop(
        absl::StrJoin(steps, "+", [](std::string* out, const Step& each) {
          out->append(each.node.op_type);
        }));
  }
  return steps.size();
}

absl::Status Executor::Observe(const Step& step, Inputs inputs,
                               const Values& outputs) {
  Compute reader(setting_.device);
  const bool goes_on = setting_.options.observer(
      ObservedNode(step.node, depth_, inputs, outputs, reader));
  FERRY_RETURN_IF_ERROR(StatusOf(reader));
  setting_.report.stopped = !goes_on;
  return goes_on ? absl::OkStatus()
                 : absl::CancelledError("stopped by the observer");
}

Epilogue Executor::EpilogueFor(const Step& step, const Frame& frame) const {
  Epilogue epilogue;
  const RunOptions& options = setting_.options;
  if (!setting_.device.is_host() ||
      (options.observer && (!options.fuse_when_observed || depth_ > 0)))
    return epilogue;
  for (const Slot slot : step.followers.addends) {
    const auto* addend = std::get_if<Tensor>(&frame[slot]);
    if (addend == nullptr) return epilogue;
    epilogue.addends.push_back(*addend);
  }
  epilogue.activation = step.followers.activation;
  return epilogue;
}

const Tensor* Executor::Reusable(const Step& step, const Frame& frame) const {
  // An observer reads inputs after their node, and may keep them.
  if (!setting_.device.is_host() || setting_.options.observer) return nullptr;
  for (const Slot slot : step.reusable) {
    const auto* tensor = std::get_if<Tensor>(&frame[slot]);
    if (tensor != nullptr && tensor->dtype == DType::kF32 &&
        tensor->buffer.use_count() == 1 && tensor->buffer->is_computed)
      return tensor;
  }
  return nullptr;
}

absl::StatusOr<Values> Executor::Evaluate(Step& step, Inputs inputs,
                                          Frame& frame, Epilogue& epilogue) {
  using enum Step::Kind;
  if (step.kind == kOperator) return RunOperator(step, inputs, frame, epilogue);
  if (step.kind >= kStandardFunction) return RunFunction(step, inputs);
  Call c(setting_.device, step.node, inputs, setting_.draws);
  absl::StatusOr<Values> outputs = step.kind == kIf ? RunIf(step, c, frame)
                                   : step.kind == kLoop
                                       ? RunLoop(step, c, frame)
                                       : RunScan(step, c, frame);
  FERRY_RETURN_IF_ERROR(StatusOf(c));
  return outputs;
}

absl::StatusOr<Values> Executor::RunOperator(const Step& step, Inputs inputs,
                                             const Frame& frame,
                                             Epilogue& epilogue) {
  const Placement placement =
      setting_.device.is_host() ? Placement::kDevice : step.op->placement;
  if (placement == Placement::kHost) return RunOnHost(step, inputs);
  const bool on_host = placement == Placement::kSizesOnHost &&
                       std::ranges::all_of(inputs, IsSizes);
  Call c(on_host ? setting_.host : setting_.device, step.node, inputs,
         setting_.draws);
  if (!epilogue.addends.empty() || epilogue.activation)
    c.set_epilogue(&epilogue);
  if (const Tensor* spare = Reusable(step, frame)) c.Reuse(*spare);
  Values outputs = step.op->run(c);
  FERRY_RETURN_IF_ERROR(StatusOf(c));
  return outputs;
}

absl::StatusOr<Values> Executor::RunOnHost(const Step& step, Inputs inputs) {
  const Node& named =
      (standard_function_ != nullptr ? *standard_function_ : step).node;
  std::string label = absl::StrCat(NameOf(named), " (", named.op_type, ")");
  if (reported_on_host_.insert(label).second)
    setting_.report.host_nodes.push_back(std::move(label));
  Compute mover(setting_.device);
  Values copies(inputs.size());
  std::vector<const Value*> pointers;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(inputs[i]))
      copies[i] = Tensor::FromHost(mover.Fetch(*tensor));
    pointers.push_back(&copies[i]);
  }
  FERRY_RETURN_IF_ERROR(StatusOf(mover));
  Call c(setting_.host, step.node, pointers, setting_.draws);
  Values outputs = step.op->run(c);
  for (Value& output : outputs)
    output = mover.Resident(std::get<Tensor>(output));
  FERRY_RETURN_IF_ERROR(StatusOf(c.ok() ? mover : c));
  return outputs;
}

absl::StatusOr<Values> Executor::RunFunction(Step& step, Inputs inputs) {
  const bool standard = step.kind == Step::Kind::kStandardFunction;
  // Functions that call each other twice make a loop in all but name.
  if (!standard) FERRY_RETURN_IF_ERROR(CountTrip());
  Values arguments;
  Dims key;
  for (const Value* input : inputs) {
    arguments.push_back(*input);
    const auto* tensor = std::get_if<Tensor>(input);
    if (!standard || tensor == nullptr) continue;
    key = Joined(Joined(std::move(key),
                        {static_cast<int>(tensor->dtype), tensor->rank()}),
                 tensor->shape);
  }
  if (step.body == nullptr || key != step.body_key) {
    FERRY_ASSIGN_OR_RETURN(Routine body,
                           setting_.planner.PlanFunction(step, inputs));
    step.body = std::make_unique<Routine>(std::move(body));
    step.body_key = std::move(key);
  }
  const absl::Cleanup restore = [this, outer = standard_function_] {
    standard_function_ = outer;
  };
  if (standard && standard_function_ == nullptr) standard_function_ = &step;
  return RunRoutine(*step.body, std::move(arguments));
}

absl::Status Executor::CountTrip() {
  if (++trips_ <= setting_.max_loop_trips) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the run has passed its limit of ", setting_.max_loop_trips,
                   " loop trips and function calls"));
}

}  // namespace ferry::runtime
