// Times the f32 matrix product of a device, and on a GPU that of cuBLAS too.
//   product [cuda|cuda:N|cuda-emulated|cpu] [SIZE]...
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ferry/runtime/cpu/device.h"
#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/device_names.h"
#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/tools/runtime_benchmark/timing.h"

namespace ferry::benchmark {
namespace {

using runtime::Compute;
using runtime::Tensor;

constexpr int kRounds = 7, kProductsPerRound = 4;

// The host's cuBLAS, which is far too large to travel with the benchmark. It
// works on the default stream, which CUDA keeps in order with the device's.
class Cublas {
 public:
  bool Load() {
    void* library = nullptr;
    for (const char* name : {"libcublas.so.13", "libcublas.so.12",
                             "/usr/local/cuda/lib64/libcublas.so"}) {
      if (library == nullptr) library = dlopen(name, RTLD_NOW);
    }
    if (library == nullptr) return false;
    const auto create =
        reinterpret_cast<int (*)(void**)>(dlsym(library, "cublasCreate_v2"));
    sgemm_ = reinterpret_cast<Sgemm>(dlsym(library, "cublasSgemm_v2"));
    return create != nullptr && sgemm_ != nullptr && create(&handle_) == 0;
  }

  // cuBLAS is column-major, so it is asked for the transpose, b' a'.
  Tensor Multiply(Compute& c, const Tensor& a, const Tensor& b) const {
    Tensor out = c.New(DType::kF32, a.shape);
    const int n = a.dim(0);
    const float one = 1, zero = 0;
    if (c.ok() && sgemm_(handle_, 0, 0, n, n, n, &one, c.View(b).data, n,
                         c.View(a).data, n, &zero, c.View(out).data, n) != 0)
      c.Fail("cuBLAS failed");
    return out;
  }

 private:
  using Sgemm = int (*)(void*, int, int, int, int, int, const float*,
                        const void*, int, const void*, int, const float*, void*,
                        int);

  Sgemm sgemm_ = nullptr;
  void* handle_ = nullptr;
};

void Compare(Compute& c, int64_t size, const Cublas* cublas) {
  const auto sample = [&] {
    return c.Resident(
        Tensor::FromHost(SampleTensor(DType::kF32, {size, size})));
  };
  const Tensor a = sample(), b = sample();
  Tensor results[2];
  std::vector<std::function<void()>> contestants(cublas != nullptr ? 2 : 1);
  for (size_t i = 0; i < contestants.size(); ++i) {
    contestants[i] = [&, i] {
      for (int j = 0; j < kProductsPerRound; ++j)
        results[i] = i == 0 ? MatMul(c, a, b) : cublas->Multiply(c, a, b);
      c.Double(Slice(c, results[i].Flat(), 0, 0, 1));  // Waits for the device.
    };
  }
  const std::vector<Timing> timings = TimeInTurn(contestants, kRounds);
  if (!c.ok()) return;
  const auto speed = [&](int i) {
    return 2e-6 * size * size * size * kProductsPerRound / timings[i].median_ms;
  };
  std::printf("  %5d  Ferry %9.1f GFLOP/s", static_cast<int>(size), speed(0));
  if (cublas != nullptr)
    std::printf("  cuBLAS %9.1f GFLOP/s  difference %.1e", speed(1),
                RelativeDifference(c.Fetch(results[0]), c.Fetch(results[1])));
  std::printf("\n");
}

runtime::DeviceError Run(const std::string& name, const Dims& sizes) {
  std::unique_ptr<runtime::Device> device;
  if (name == "cpu") {
    if (auto error = runtime::OpenCpuDevice(0, 0, 0, device)) return error;
  }
  if (name == "cuda-emulated") device = runtime::MakeEmulatedCudaDevice(0);
  const std::optional<int> ordinal = runtime::GpuOrdinal(name);
  if (ordinal) {
    if (auto error = runtime::OpenCudaDevice(*ordinal, 0, device)) return error;
  }
  if (device == nullptr)
    return "usage: product [cuda|cuda:N|cuda-emulated|cpu] [SIZE]...";
  std::printf("Square f32 products on %s\n", device->description().c_str());
  Cublas cublas;
  const bool has_cublas = ordinal && cublas.Load();
  if (ordinal && !has_cublas)
    std::printf(
        "  cuBLAS cannot be loaded; put its folder in LD_LIBRARY_PATH to "
        "compare\n");
  Compute c(*device);
  for (const int64_t size : sizes) {
    if (size < 1 || size > 1 << 14) return "sizes go from 1 to 16384";
    Compare(c, size, has_cublas ? &cublas : nullptr);
  }
  return c.ok() ? std::nullopt : runtime::DeviceError(c.error());
}

}  // namespace
}  // namespace ferry::benchmark

int main(int argc, char** argv) {
  ferry::Dims sizes;
  for (int i = 2; i < argc; ++i)
    sizes.push_back(std::strtol(argv[i], nullptr, 10));
  if (sizes.empty()) sizes = {512, 1024, 2048, 4096};
  const auto error = ferry::benchmark::Run(argc > 1 ? argv[1] : "cuda", sizes);
  if (error) std::fprintf(stderr, "%s\n", error->c_str());
  return error ? 1 : 0;
}
