#include "ferry/runtime/verify/locate.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/table.h"
#include "ferry/runtime/verify/typical_size.h"

namespace ferry::verify {
namespace {

// One node alone must do this much better than a whole model.
constexpr double kStricterAlone = 4;
// An excess that rounding cannot explain. The first such node is the fault; if
// there is none, the worst node is.
constexpr double kGross = 40;
constexpr size_t kMaxOthers = 6;

// One value that the source computed.
struct Event {
  const Node* node = nullptr;
  HostTensor value;  // As it was then.
  eval::Fidelity fidelity;
  std::vector<size_t> causes;  // The events that it reads, or that wrote there.
  double floor = 0;            // The rounding that its operands bring.
  bool from_input = false;
  std::string name;            // In the export.
  std::optional<size_t> step;  // Its counterpart.
  Comparison comparison;
};

// Steps of the export, each with the name of a value that it gives.
using Namesakes = std::deque<std::pair<size_t, std::string>>;

class Locator {
 public:
  Locator(const Pairing& pairing, const Recording& recording,
          const std::function<Tolerance(const eval::Fidelity&)>& tolerance_for)
      : pairing_(pairing),
        recording_(recording),
        tolerance_for_(tolerance_for) {
    const Block& graph = pairing.source.graph;
    size_t named = 0, all = 0;
    absl::flat_hash_set<std::string> names;
    Walk(graph, [&](const Node& node) {
      for (const auto& output : node.outputs) {
        if (!names.insert(output->name).second) namesakes_[output->name];
      }
      if (node.Is(kConstantOp) || node.outputs.empty()) return;
      ++all;
      named += recording.producers.contains(node.output()->name) ? 1 : 0;
      // A result that may be written later is only known at the end.
      if (ops::FindOperator(node.op).in_place) renamed_.clear();
      for (size_t i = 0; i < pairing.outputs.size(); ++i) {
        const Value* result = graph.results[pairing.outputs[i]];
        if (result->producer == &node)
          renamed_.try_emplace(result, pairing.file.outputs()[i].name);
      }
    });
    // The writer numbers repeated names.
    for (size_t i = 0; i < recording.steps.size(); ++i) {
      for (const std::string& name : recording.steps[i].output_names) {
        const std::string stem = name.substr(0, name.rfind('_'));
        const auto found = namesakes_.find(names.contains(name) ? name : stem);
        if (found != namesakes_.end()) found->second.emplace_back(i, name);
      }
    }
    by_content_ = named == 0 && all > 1 && recording.status.ok();
  }

  std::optional<Fault> Run(std::span<const HostTensor> inputs,
                           const eval::KernelHook& hook) {
    const auto namesakes = namesakes_;
    const auto evaluation = pairing_.Evaluate(
        inputs, {.observer = std::bind_front(&Locator::See, this),
                 .on_restart =
                     [&] {
                       namesakes_ = namesakes;
                       events_.clear();
                       latest_.clear();
                       writes_.clear();
                       runs_.clear();
                     },
                 .hook = hook});
    if (evaluation.ok()) SeeOutputs(*evaluation);
    const auto excess = [](const Event& event) {
      return std::min(event.comparison.excess, kGross);
    };
    const auto worst = std::ranges::max_element(events_, {}, excess);
    if (worst == events_.end() || worst->comparison.agrees())
      return std::nullopt;
    const size_t index = worst - events_.begin();
    return Describe(by_content_ ? FirstUnmatched(index) : index);
  }

 private:
  void See(const Node& node, std::span<const eval::Traced> operands,
           std::span<eval::Traced> results) {
    Event common = {.node = &node};
    node.ForEachOperand(
        [&](const Value* operand) { AddCause(operand, common); });
    for (const Block& region : node.regions) {
      for (const Value* result : region.results) AddCause(result, common);
    }
    double least = INFINITY;
    for (const eval::Traced& operand : operands) {
      const HostTensor* tensor = operand.value.tensor();
      if (tensor == nullptr) continue;
      AddWrites(*tensor, common);
      // A complex tensor is not compared, so it passes on what it was made of.
      if (IsComplex(tensor->dtype())) {
        for (const size_t cause : common.causes)
          common.floor = std::max(common.floor, events_[cause].floor);
      }
      constexpr int64_t kWeightSize = 1 << 22;
      if (!IsFloat(tensor->dtype()) || tensor->numel() >= kWeightSize) continue;
      const std::vector<double> values = tensor->ToDoubles();
      // Terms cancel only if both are large, so a mask does not count.
      if (const double size = TypicalSizes(values, {}).least(); size > 0)
        least = std::min(least, size);
    }
    if (std::isfinite(least)) common.floor = std::max(common.floor, least);
    const bool writes = ops::FindOperator(node.op).in_place;
    for (size_t i = 0; i < results.size(); ++i) {
      Arg& value = results[i].value;
      if (value.is_none()) continue;
      latest_[node.output(i)] = events_.size();
      if (writes && value.tensor())
        writes_.emplace_back(*value.tensor(), events_.size());
      Event& event = events_.emplace_back(common);
      event.value = eval::AsTensor(value);
      if (event.value.bytes().writable()) event.value = event.value.Copy();
      event.fidelity = results[i].fidelity;
      const auto renamed = renamed_.find(node.output(i));
      event.name =
          renamed != renamed_.end() ? renamed->second : node.output(i)->name;
      const HostTensor* found = Match(event);
      if (found == nullptr) continue;
      const HostTensor theirs = pairing_.Widened(*found, event.value.dtype());
      if (Type::Of(theirs) != Type::Of(event.value)) continue;
      if (value.tensor() == nullptr) {
        value = eval::NumberIn(theirs);
      } else if (value.tensor()->bytes().writable() && event.value != theirs) {
        eval::Store(*value.tensor(), theirs);
      }
    }
  }

  void AddCause(const Value* operand, Event& event) {
    const auto found = latest_.find(operand);
    if (found != latest_.end()) event.causes.push_back(found->second);
    event.from_input |= found != latest_.end()
                            ? events_[found->second].from_input
                            : operand->producer == nullptr;
  }

  void AddWrites(const HostTensor& read, Event& event) {
    for (const auto& [target, index] : writes_) {
      if (target.Overlaps(read) && !target.IsSameView(read)) {
        event.causes.push_back(index);
        events_[index].step.reset();  // Where it went was not compared.
      }
    }
  }

  void SeeOutputs(const eval::Evaluation& evaluation) {
    for (size_t i = 0; i < pairing_.outputs.size(); ++i) {
      const size_t own = pairing_.outputs[i];
      const Value* result = pairing_.source.graph.results[own];
      Event event = {.node = result->producer,
                     .value = evaluation.outputs[own],
                     .fidelity = evaluation.fidelities[own],
                     .name = pairing_.file.outputs()[i].name};
      AddCause(result, event);
      if (!event.causes.empty()) event.floor = events_[event.causes[0]].floor;
      AddWrites(event.value, event);
      if (!event.causes.empty()) event.node = events_[event.causes.back()].node;
      event.step = recording_.Producer(event.name);
      const HostTensor* theirs = recording_.Find(event.name);
      if (theirs != nullptr) {
        event.comparison = CompareWith(event, *theirs);
      } else if (!recording_.status.ok()) {
        Failed(event);
      }
      events_.push_back(std::move(event));
    }
  }

  Comparison CompareWith(const Event& event, const HostTensor& theirs) const {
    Tolerance tolerance = tolerance_for_(event.fidelity);
    if (!by_content_) tolerance.relative /= kStricterAlone;
    // A sum can cancel to less than the rounding error of its terms.
    if (tolerance.by_typical_size)
      tolerance.absolute = tolerance.relative * event.floor / 25;
    return Compare(event.value, pairing_.Widened(theirs, event.value.dtype()),
                   tolerance, event.fidelity);
  }

  void Failed(Event& event) const {
    if (!recording_.steps.empty()) {
      event.step = recording_.steps.size() - 1;
      event.name = recording_.steps.back().output_names[0];
    }
    event.comparison = {.excess = INFINITY,
                        .detail = absl::StrCat("the source gives ",
                                               Type::Of(event.value).ToString(),
                                               " and the export fails")};
  }

  // Finds the event's counterpart, and compares them.
  const HostTensor* Match(Event& event) {
    if (by_content_) {
      MatchContent(event);
      return nullptr;
    }
    if (const auto found = namesakes_.find(event.name);
        found != namesakes_.end())
      return MatchNamesake(found->second, event);
    const auto runs = recording_.producers.find(event.name);
    if (event.name.empty() || runs == recording_.producers.end())
      return nullptr;
    const size_t run = runs_[event.name]++;
    if (run >= runs->second.size()) return nullptr;
    event.step = runs->second[run];
    const HostTensor* theirs = recording_.Find(event.name, *event.step + 1);
    if (theirs != nullptr) {
      event.comparison = CompareWith(event, *theirs);
    } else if (!recording_.status.ok()) {
      Failed(event);
    }
    return theirs;
  }

  // Of several values with one name, as the variables of scripted functions
  // are, it is the next from the same module that has the same shape.
  const HostTensor* MatchNamesake(Namesakes& left, Event& event) const {
    const LocationPtr& location = event.node->location;
    const std::string prefix =
        location && !location->module.empty() ? location->module + "/" : "";
    for (auto each = left.begin(); each != left.end(); ++each) {
      const auto [step, name] = *each;
      const HostTensor* theirs = recording_.Find(name, step + 1);
      if (theirs == nullptr || theirs->shape() != event.value.shape() ||
          !recording_.steps[step].name.starts_with(prefix))
        continue;
      left.erase(left.begin(), each + 1);
      event.step = step;
      event.name = name;
      event.comparison = CompareWith(event, *theirs);
      return theirs;
    }
    return nullptr;
  }

  void MatchContent(Event& event) const {
    for (size_t i = 0; i < recording_.steps.size(); ++i) {
      for (const std::optional<HostTensor>& theirs :
           recording_.steps[i].outputs) {
        if (theirs && theirs->shape() == event.value.shape() &&
            CompareWith(event, *theirs).agrees()) {
          event.step = i;
          return;
        }
      }
    }
  }

  // The events that lead to this one and have no counterpart, in order.
  std::set<size_t> UnmatchedCauses(size_t index) const {
    std::set<size_t> found;
    for (std::vector<size_t> pending = {index}; !pending.empty();) {
      const Event& event = events_[pending.back()];
      pending.pop_back();
      for (const size_t cause : event.causes) {
        if (!events_[cause].step && found.insert(cause).second)
          pending.push_back(cause);
      }
    }
    return found;
  }

  // The steps that lead to `last` and have no counterpart, and then `last`.
  std::vector<size_t> UnmatchedSteps(size_t last) const {
    absl::flat_hash_set<size_t> matched;
    for (const Event& event : events_) {
      if (event.step && event.comparison.agrees()) matched.insert(*event.step);
    }
    std::set<size_t> found = {last};
    for (std::vector<size_t> pending = {last}; !pending.empty();) {
      const size_t index = pending.back();
      pending.pop_back();
      for (const std::string& name : recording_.steps[index].input_names) {
        const std::optional<size_t> step = recording_.Producer(name, index);
        if (!step || matched.contains(*step)) continue;
        const std::string& op = recording_.steps[*step].op;
        if (op != "Shape" && op != "Constant" && found.insert(*step).second)
          pending.push_back(*step);
      }
    }
    return {found.begin(), found.end()};
  }

  // Goes back from a wrong output to the first value that the export lacks and
  // never makes up for, and pairs it with the first step that could be it.
  size_t FirstUnmatched(size_t output) {
    std::vector<bool> vindicated(events_.size());
    for (size_t i = output; i-- > 0;) {
      if (!vindicated[i] &&
          !(events_[i].step && events_[i].comparison.agrees()))
        continue;
      for (const size_t cause : events_[i].causes) vindicated[cause] = true;
    }
    if (!events_[output].step) return output;
    const std::vector<size_t> steps = UnmatchedSteps(*events_[output].step);
    for (const size_t index : UnmatchedCauses(output)) {
      Event& event = events_[index];
      if (vindicated[index] || !event.from_input) continue;
      for (const size_t step : steps) {
        const std::optional<HostTensor>& theirs =
            recording_.steps[step].outputs[0];
        if (!theirs || Type::Of(*theirs) != Type::Of(event.value)) continue;
        event.step = step;
        event.name = recording_.steps[step].output_names[0];
        event.comparison = CompareWith(event, *theirs);
        return index;
      }
    }
    return output;
  }

  Fault Describe(size_t index) const {
    const Event& event = events_[index];
    Fault fault = {.value = event.name, .expected = event.value};
    Divergence& divergence = fault.divergence;
    divergence.detail = event.comparison.detail;
    divergence.source_op = event.node ? event.node->op : "an input";
    if (event.node && event.node->location)
      divergence.location = *event.node->location;
    for (const size_t cause : UnmatchedCauses(index)) {
      const Node* node = events_[cause].node;
      if (node == event.node || events_[cause].value.rank() == 0) continue;
      const std::string place =
          node->location ? node->location->ToString() : "";
      divergence.other_source_nodes.push_back(
          absl::StrCat(node->op, place.empty() ? "" : " at ", place));
    }
    if (event.step) fault.steps = UnmatchedSteps(*event.step);
    for (const size_t step : fault.steps)
      divergence.other_onnx_nodes.push_back(recording_.steps[step].name);
    if (event.step) {
      divergence.other_onnx_nodes.pop_back();
      divergence.onnx_node = recording_.steps[*event.step].name;
      divergence.onnx_op = recording_.steps[*event.step].op;
    }
    for (auto* others :
         {&divergence.other_source_nodes, &divergence.other_onnx_nodes}) {
      if (others->size() > kMaxOthers)
        others->erase(others->begin(), others->end() - kMaxOthers);
    }
    return fault;
  }

  const Pairing& pairing_;
  const Recording& recording_;
  const std::function<Tolerance(const eval::Fidelity&)>& tolerance_for_;
  bool by_content_ = false;
  absl::flat_hash_map<const Value*, std::string> renamed_;
  // For each name that several values of the source have.
  absl::flat_hash_map<std::string, Namesakes> namesakes_;
  std::vector<Event> events_;
  absl::flat_hash_map<const Value*, size_t> latest_;
  std::vector<std::pair<HostTensor, size_t>> writes_;
  absl::flat_hash_map<std::string, size_t> runs_;
};

}  // namespace

std::optional<Fault> Locate(
    const Pairing& pairing, std::span<const HostTensor> inputs,
    const Recording& recording,
    const std::function<Tolerance(const eval::Fidelity&)>& tolerance_for,
    const eval::KernelHook& hook) {
  return Locator(pairing, recording, tolerance_for).Run(inputs, hook);
}

}  // namespace ferry::verify
