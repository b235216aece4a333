#include "ferry/backends/onnx/quantize/sensitivity.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "ferry/backends/onnx/quantize/build.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::quantize {
namespace {

using Group = std::vector<size_t>;

// Layers have the same role if their names differ only in the first number,
// which counts the blocks of a deep model; or else in any number.
std::vector<Group> ByRole(const std::vector<Layer>& layers, size_t most) {
  std::map<std::string, Group> roles;
  for (const int ignored : {1, 2, 1000}) {
    roles.clear();
    for (size_t i = 0; i < layers.size(); ++i) {
      std::string role;
      int numbers = 0;
      bool in_number = false;
      for (const char c : layers[i].name) {
        numbers += absl::ascii_isdigit(c) && !in_number ? 1 : 0;
        in_number = absl::ascii_isdigit(c);
        if (!in_number || numbers > ignored) role += c;
      }
      roles[role].push_back(i);
    }
    if (roles.size() <= most) break;
  }
  std::vector<Group> groups(roles.size() <= most ? 0 : 1);
  for (auto& [role, members] : roles) {
    if (roles.size() <= most) groups.emplace_back();
    groups.back().insert(groups.back().end(), members.begin(), members.end());
  }
  return groups;
}

std::vector<Group> ProbeGroups(const std::vector<Layer>& layers,
                               size_t probes) {
  const std::vector<Group> roles = ByRole(layers, probes);
  const auto count = [&](size_t size) {
    size_t groups = 0;
    for (const Group& role : roles) groups += (role.size() + size - 1) / size;
    return groups;
  };
  size_t size = 1;
  while (count(size) > probes) ++size;
  std::vector<Group> groups;
  for (const Group& role : roles) {
    const size_t parts = (role.size() + size - 1) / size;
    for (size_t i = 0; i < parts; ++i) {
      groups.emplace_back(role.begin() + role.size() * i / parts,
                          role.begin() + role.size() * (i + 1) / parts);
    }
  }
  return groups;
}

}  // namespace

absl::StatusOr<std::vector<double>> MeasureSensitivities(
    const Network& network, const Calibration& calibration,
    const Metric& metric, const Batch& batch, size_t probes,
    const Progress& progress) {
  // An overflow must not hide the differences between the other layers.
  constexpr double kHuge = 1e6, kLeastNoise = 1e-12;
  FERRY_ASSIGN_OR_RETURN(const ErrorMeter meter,
                         ErrorMeter::Of(network.program(), metric, {batch}));
  const std::vector<Group> groups = ProbeGroups(network.layers(), probes);
  std::vector<double> sensitivities(network.layers().size());
  for (const Group& group : groups) {
    progress("measuring sensitivity", &group - groups.data(), groups.size());
    Plan plan = {std::vector<LayerPlan>(sensitivities.size()),
                 calibration.plan.grids, calibration.plan.is_symmetric};
    double noise = 0;
    for (const size_t i : group) {
      plan.layers[i] = calibration.plan.layers[i];
      noise += calibration.noise[i] + kLeastNoise;
    }
    FERRY_ASSIGN_OR_RETURN(const Program probe, Build(network, plan));
    const absl::StatusOr<double> error =
        meter.Measure([&](std::span<const HostTensor> inputs)
                          -> absl::StatusOr<std::vector<HostTensor>> {
          FERRY_ASSIGN_OR_RETURN(eval::Evaluation run,
                                 eval::Evaluate(probe, inputs));
          return std::move(run.outputs);
        });
    // Rounding can make an index invalid, or a loop endless.
    const double total =
        error.ok() ? std::min(metric.ToAdditive(*error), kHuge) : kHuge;
    for (const size_t i : group)
      sensitivities[i] = total * (calibration.noise[i] + kLeastNoise) / noise;
  }
  return sensitivities;
}

}  // namespace ferry::quantize
