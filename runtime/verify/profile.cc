#include "ferry/runtime/verify/profile.h"

#include <algorithm>

#include "ferry/runtime/verify/compare.h"

namespace ferry::verify {

std::vector<LayerError> Profile(const Pairing& pairing,
                                std::span<const HostTensor> inputs,
                                const Recording& recording,
                                const eval::KernelHook& hook) {
  std::vector<LayerError> layers;
  const auto add = [&](const std::string& name, const Node* node,
                       const HostTensor& expected,
                       const eval::Fidelity& fidelity) {
    // A value in a loop has several runs, which are not told apart here.
    const auto runs = recording.producers.find(name);
    if (runs == recording.producers.end() || runs->second.size() != 1) return;
    const HostTensor* actual = recording.Find(name);
    if (actual == nullptr || !IsFloat(expected.dtype()) ||
        fidelity.random_values)
      return;
    const Comparison comparison =
        Compare(expected, pairing.Widened(*actual, expected.dtype()),
                Tolerance::For(fidelity.coarsest), fidelity);
    layers.push_back(
        {name, recording.steps[runs->second[0]].name,
         node != nullptr ? node->op : "",
         node != nullptr && node->location ? *node->location : Location(),
         comparison.max_absolute, comparison.max_relative});
  };
  const auto is_output = [&](const std::string& name) {
    return std::ranges::count(pairing.file.outputs(), name, &ValueInfo::name) >
           0;
  };
  const auto observer = [&](const Node& node, auto,
                            std::span<eval::Traced> results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const HostTensor* tensor = results[i].value.tensor();
      if (tensor != nullptr && !is_output(node.output(i)->name))
        add(node.output(i)->name, &node, *tensor, results[i].fidelity);
    }
  };
  const auto evaluation =
      pairing.Evaluate(inputs, {.observer = observer,
                                .on_restart = [&] { layers.clear(); },
                                .hook = hook});
  for (size_t i = 0; evaluation.ok() && i < pairing.outputs.size(); ++i) {
    const size_t own = pairing.outputs[i];
    add(pairing.file.outputs()[i].name,
        pairing.source.graph.results[own]->producer, evaluation->outputs[own],
        evaluation->fidelities[own]);
  }
  return layers;
}

}  // namespace ferry::verify
