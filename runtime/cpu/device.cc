#include "ferry/runtime/cpu/device.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>
#include <utility>

#include "ferry/core/base/instruction_set.h"
#include "ferry/runtime/cpu/depthwise.h"
#include "ferry/runtime/cpu/fast_paths.h"
#include "ferry/runtime/cpu/product.h"
#include "ferry/runtime/device/memory_pool.h"
#include "ferry/runtime/kernels/team.h"

namespace ferry::runtime {
namespace {

// About how many instructions a general kernel spends on an element.
constexpr int64_t kElementCost = 16;

std::vector<const VectorRoutines*> UsableRoutines() {
  std::vector usable = {&portable::kRoutines};
  if (ProcessorHas(InstructionSet::kAvx2)) usable.push_back(&avx2::kRoutines);
  if (ProcessorHas(InstructionSet::kAvx512))
    usable.push_back(&avx512::kRoutines);
  return usable;
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const VectorRoutines& routines, int threads,
            int64_t max_memory_bytes, int64_t max_packed_bytes)
      : cpu_{routines, ThreadPool(threads)},
        memory_(MemoryPool::OnHost(max_memory_bytes)),
        // To a pool, 0 is no limit.
        packed_memory_(
            MemoryPool::OnHost(std::max<int64_t>(max_packed_bytes, 1))) {}

  std::string description() const override {
    const int threads = cpu_.threads.size();
    return std::string("cpu (") + cpu_.routines.name + ", " +
           std::to_string(threads) + (threads == 1 ? " thread)" : " threads)");
  }
  bool is_host() const override { return true; }

  std::optional<Bytes> Allocate(size_t size) override {
    return memory_->Allocate(size);
  }
  DeviceError Upload(std::string_view from, char* to) override {
    return Download(from, to);
  }
  DeviceError Download(std::string_view from, char* to) override {
    std::ranges::copy(from, to);
    return std::nullopt;
  }

  DeviceError Launch(const kernels::Kernel& kernel) override {
    std::visit(
        [this](const auto& k) {
          if constexpr (requires { RunFast(cpu_, k); }) {
            if (RunFast(cpu_, k)) return;
          }
          Run(k);
        },
        kernel);
    return overran_.exchange(false) ? DeviceError(kOverrunError) : std::nullopt;
  }

 private:
  void Run(const kernels::Product& product) {
    if (RunDepthwise(cpu_, product)) return;
    Multiply(cpu_.routines, product, cpu_.threads, *packed_memory_);
  }

  template <kernels::ElementKernel K>
  void Run(const K& kernel) {
    const auto run = Watched([&](int64_t i) { kernel(i); });
    if constexpr (requires { K::kSerialOnHost; }) return run(0, kernel.count);
    cpu_.threads.ForRanges(kernel.count, kElementCost, run);
  }

  void Run(const kernels::RowKernel auto& kernel) {
    cpu_.threads.ForRanges(kernel.rows.count, kElementCost * kernel.rows.length,
                           Watched([&](int64_t row) {
                             kernels::SoloTeam team;
                             kernel(row, team);
                           }));
  }

  // Makes a loop over `step` that passes on its thread's overruns.
  template <typename Step>
  auto Watched(Step step) {
    return [this, step](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) step(i);
      if (std::exchange(kernels::overran, false)) overran_ = true;
    };
  }

  Cpu cpu_;
  std::shared_ptr<MemoryPool> memory_, packed_memory_;
  std::atomic<bool> overran_ = false;
};

}  // namespace

std::vector<std::string> CpuInstructionSets() {
  std::vector<std::string> names;
  for (const VectorRoutines* routines : UsableRoutines())
    names.emplace_back(routines->name);
  return names;
}

DeviceError OpenCpuDevice(int threads, int64_t max_memory_bytes,
                          int64_t max_packed_bytes,
                          std::unique_ptr<Device>& device) {
  const std::vector<const VectorRoutines*> usable = UsableRoutines();
  const char* const setting = std::getenv("FERRY_CPU");
  const std::string wanted =
      setting != nullptr && *setting != '\0' ? setting : usable.back()->name;
  std::string choices;
  for (const VectorRoutines* routines : usable) {
    if (routines->name == wanted) {
      device = std::make_unique<CpuDevice>(*routines, threads, max_memory_bytes,
                                           max_packed_bytes);
      return std::nullopt;
    }
    choices += std::string(choices.empty() ? "" : ", ") + routines->name;
  }
  return "FERRY_CPU is '" + wanted + "', but this processor offers " + choices;
}

}  // namespace ferry::runtime
