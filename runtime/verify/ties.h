#ifndef FERRY_RUNTIME_VERIFY_TIES_H_
#define FERRY_RUNTIME_VERIFY_TIES_H_

// Two correct computations reach a rounding with values that differ in their
// last digits, and now and then fall on different sides of a tie. The step that
// they then differ by carries other elements over their ties, layer after
// layer. So that they can be compared tightly, one run takes the other's side.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/eval/apply.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "ferry/runtime/verify/recording.h"

namespace ferry::verify {

// The levels that one run chose at its roundings (levels.h). It keeps one
// bit of each, which tells two neighbouring levels apart.
class TieChoices {
 public:
  // These take the choices of an export, from a whole run or node by node.
  static TieChoices Of(const Recording& recording, ModelFile& file);
  void SeeExport(const runtime::ExecutedNode& node,
                 const Definitions& definitions);

  // Makes a run of the source choose likewise, but only for elements that it
  // finds within the relative `tolerance` of a tie itself. Roundings correspond
  // by content. Kernels are called through `inner`, if that is given, and `own`
  // gets the choices of this run. This and `own` must outlive the hook.
  eval::KernelHook Follower(double tolerance, eval::KernelHook inner = nullptr,
                            TieChoices* own = nullptr) const;

 private:
  class Following;
  struct Choices {
    bool IsOdd(int64_t element) const {
      return (odd[element / 64] >> (element % 64) & 1) != 0;
    }

    Dims shape;
    std::optional<double> scale;
    std::vector<uint64_t> odd;
    std::vector<int32_t> samples;  // Some levels in full.
  };
  using Operand = std::function<std::optional<HostTensor>(size_t)>;

  void SeeNode(std::string_view op, const std::string& output_name,
               const Operand& input, const Operand& output,
               const Definitions& definitions);
  void Add(const Dims& shape, std::span<const int32_t> levels,
           std::optional<double> scale = std::nullopt);

  std::vector<Choices> roundings_;
  // Their places in that list, by their number of elements.
  std::map<int64_t, std::vector<size_t>> by_count_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_TIES_H_
