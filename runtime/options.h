// What a caller tells the runtime, and what it learns of a run.
#ifndef FERRY_RUNTIME_OPTIONS_H_
#define FERRY_RUNTIME_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/tensor/tensor.h"

namespace ferry::runtime {

// "cuda" is the first GPU, and "cuda:N" picks one by its number.
inline constexpr std::string_view kDeviceNames[] = {
    "cpu", "cuda", "cuda-emulated", "onnxruntime", "openvino"};

inline constexpr int kMaxThreads = 256;

struct SessionOptions {
  // One of `kDeviceNames`, or "cuda:N".
  std::string device = "cpu";
  // 0 for as many as the process may use.
  int threads = 0;
  // The path of libonnxruntime. If empty: $FERRY_ONNXRUNTIME, and then the
  // dynamic loader's search path.
  std::string onnxruntime_library;
  // Limits of Ferry's own devices: the bytes that computed tensors may hold at
  // once (0 for the machine's memory), and the trips of all loops in one run.
  int64_t max_memory_bytes = 0;
  int64_t max_loop_trips = 1'000'000;
  // The path of libopenvino_c. If empty: $FERRY_OPENVINO, and then the dynamic
  // loader's search path.
  std::string openvino_library;
  // How much `cpu` may spend on copies of weights in the order in which its
  // products read them. By default, a quarter of the machine's memory.
  std::optional<int64_t> max_packed_bytes;
};

// Whether the device is another project's runtime, and not one of Ferry's.
inline bool IsExternalDevice(std::string_view device) {
  return device == "onnxruntime" || device == "openvino";
}

// A node that has just run. Valid only during the observer's call.
class ExecutedNode {
 public:
  virtual ~ExecutedNode() = default;

  virtual std::string_view name() const = 0;
  virtual std::string_view op_type() const = 0;
  // 0 in the main graph, and one more inside each subgraph or local function.
  virtual int depth() const = 0;
  // An omitted value has an empty name.
  virtual const std::vector<std::string>& input_names() const = 0;
  virtual const std::vector<std::string>& output_names() const = 0;
  // These fetch from the device. Nothing for what is omitted or not a tensor.
  // The tensors may be kept.
  virtual std::optional<HostTensor> input(size_t index) const = 0;
  virtual std::optional<HostTensor> output(size_t index) const = 0;
  // Takes the mapped weights that the node has read out of this process's
  // memory. They are read again when they are needed.
  virtual void EvictWeights() const {}
};

// Called after each node, so after the nodes of its subgraphs. Returning false
// stops the run.
using Observer = std::function<bool(const ExecutedNode&)>;

// How often an If node took each branch.
struct BranchCount {
  std::string node;
  int64_t then_count = 0;
  int64_t else_count = 0;
};

// What happened in a run. An external device tells none of this.
struct RunReport {
  bool stopped = false;  // By the observer. There are then no outputs.
  // The If nodes that ran, in the order of their first run.
  std::vector<BranchCount> branches;
  // Compute nodes that a CUDA device left to the host, as "name (OpType)".
  std::vector<std::string> host_nodes;
};

struct RunOptions {
  Observer observer;            // An error on an external device.
  RunReport* report = nullptr;  // Overwritten, also by a run that fails.
  // Lets `cpu` fuse nodes of the main graph despite the observer. That is then
  // shown a fused product without its output, and not the Add nodes and the
  // activation that were computed with it.
  bool fuse_when_observed = false;
};

// What the nodes of one kind take in one run.
struct OperatorTime {
  // As the device calls it. On `cpu`, fused nodes read "Conv+Add+Relu".
  std::string op_type;
  double nodes = 0;  // A node in a loop counts once for each trip.
  double seconds = 0;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPTIONS_H_
