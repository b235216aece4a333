#include "ferry/tools/cli/describe.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ferry/api/tooling.h"

namespace ferry::cli {
namespace {

constexpr size_t kBriefLines = 6, kBriefLength = 400;

struct Port {
  std::string name, type;
  size_t alike = 0;  // How many more it stands for.
};

std::string WithoutDigits(const Port& port) {
  std::string text = absl::StrCat(port.name, " ", port.type);
  std::erase_if(text, absl::ascii_isdigit);
  return text;
}

// A long list keeps one port of each kind, such as the layers of a cache.
std::vector<Port> Folded(const std::vector<Port>& ports) {
  if (ports.size() <= kBriefLines) return ports;
  std::vector<Port> kinds;
  std::map<std::string, size_t> places;
  for (const Port& port : ports) {
    const auto [place, added] =
        places.try_emplace(WithoutDigits(port), kinds.size());
    if (added) kinds.push_back(port);
    kinds[place->second].alike += added ? 0 : 1;
  }
  return kinds;
}

void AppendCutShort(std::string* text, std::string_view line) {
  // At a space, so as not to split a name or a character.
  const size_t end = line.size() > kBriefLength ? line.rfind(' ', kBriefLength)
                                                : std::string::npos;
  absl::StrAppend(
      text, line.substr(0, end),
      end == std::string::npos ? "" : " ... (--verbose has the rest)");
}

}  // namespace

std::string Listed(std::string_view prefix, std::span<const std::string> items,
                   bool verbose) {
  const size_t shown =
      verbose || items.size() <= kBriefLines ? items.size() : kBriefLines - 1;
  std::string text;
  for (const std::string& item : items.first(shown))
    absl::StrAppend(&text, prefix,
                    verbose ? item
                            : absl::StrJoin(absl::StrSplit(item, '\n'), "\n",
                                            AppendCutShort),
                    "\n");
  if (shown < items.size()) {
    absl::StrAppend(&text, prefix, items.size() - shown,
                    " more, which --verbose lists\n");
  }
  return text;
}

std::string DescribeSignature(const Program& program,
                              const std::vector<std::string>& output_names,
                              bool verbose) {
  const Block& graph = program.graph;
  std::vector<Port> inputs, outputs;
  inputs.reserve(graph.params.size());
  for (const auto& input : graph.params)
    inputs.push_back({input->name, input->type.ToString()});
  for (size_t i = 0; i < output_names.size() && i < graph.results.size(); ++i)
    outputs.push_back({output_names[i], graph.results[i]->type.ToString()});
  int width = 0;
  for (std::vector<Port>* ports : {&inputs, &outputs}) {
    if (!verbose) *ports = Folded(*ports);
    for (const Port& port : *ports)
      width = std::max<int>(width, port.name.size());
  }
  const auto list = [&](std::string_view prefix,
                        const std::vector<Port>& ports) {
    std::vector<std::string> lines;
    lines.reserve(ports.size());
    for (const auto& [name, type, alike] : ports) {
      lines.push_back(absl::StrFormat(
          "%-*s  %s%s", width, name, type,
          alike > 0 ? absl::StrCat(", and ", alike, " like it") : ""));
    }
    return Listed(prefix, lines, verbose);
  };
  std::string text = list("  input   ", inputs) + list("  output  ", outputs);
  if (const std::vector<std::string> conditions = DeclaredSizes(program);
      !conditions.empty()) {
    const std::string joined = absl::StrJoin(conditions, "; ");
    text += Listed("  sizes   ", {&joined, 1}, verbose);
  }
  return text;
}

std::string DescribeQuantization(const Quantization& quantization,
                                 bool verbose) {
  struct Total {
    int64_t layers = 0, weights = 0, bytes = 0;
  };
  std::map<int, Total> by_bits;
  std::string each;
  for (const Quantization::Layer& layer : quantization.layers) {
    Total& total = by_bits[layer.bits];
    total = {total.layers + 1, total.weights + layer.weights,
             total.bytes + layer.bytes};
    absl::StrAppendFormat(&each, "  %2d bits  %-7s  %.1e  %s\n", layer.bits,
                          layer.activations, layer.error, layer.name);
  }
  const int64_t samples = quantization.calibration_samples;
  std::string text = absl::StrCat(
      "Precision ", quantization.precision,
      quantization.precision == "fp16" ? ""
      : samples > 0 ? ", calibrated on " + Counted(samples, "sample")
                    : ", not calibrated",
      "\n");
  for (const auto& [bits, total] : by_bits) {
    absl::StrAppendFormat(&text, "  %-7s %s in %s, from %s as float32\n",
                          absl::StrCat(bits, " bits"),
                          Counted(total.layers, "weight"),
                          DescribeBytes(total.bytes),
                          DescribeBytes(total.weights * SizeOf(DType::kF32)));
  }
  if (quantization.error) {
    absl::StrAppendFormat(
        &text, "  cost    %s %.3g%s, on %s, in %s\n", quantization.metric,
        *quantization.error,
        quantization.max_error
            ? absl::StrFormat(" (at most %g)", *quantization.max_error)
            : "",
        quantization.measured_on,
        quantization.device == "cpu" ? "Ferry's runtime" : quantization.device);
  }
  return verbose ? text + each : text;
}

}  // namespace ferry::cli
