// The emulator is trusted in place of a GPU, so it must catch faulty kernels.
#include "ferry/runtime/cuda/emulator.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ferry/core/tensor/unaligned.h"
#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/testing/kernel_cases.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;

using Line = std::pair<std::string_view, int>;

TEST(Emulator, RemovingAnyBarrierOfTheRealKernelsFailsACase) {
  static std::set<Line> reached;
  static Line removed;
  emulator::removes_barrier = [](const char* file, int line) {
    reached.insert({file, line});
    return removed == Line(file, line);
  };
  const auto run = [](const char* graph) {
    return RunKernelCase(graph, {.device = "cuda-emulated"});
  };
  std::set<Line> all, caught;
  for (const char* graph : KernelCases()) {
    removed = {};
    reached.clear();
    const auto want = run(graph);
    ASSERT_TRUE(want.ok()) << want.status();
    for (const Line& line : std::set<Line>(reached)) {
      all.insert(line);
      removed = line;
      if (!caught.contains(line) && !CaseDifference(run(graph), want).empty())
        caught.insert(line);
    }
  }
  emulator::removes_barrier = nullptr;
  EXPECT_GE(all.size(), 6);
  EXPECT_EQ(caught, all);
}

TEST(Emulator, AnOverrunFailsTheLaunch) {
  const std::unique_ptr<Device> device = MakeEmulatedCudaDevice(0);
  const Bytes small = *device->Allocate(400), large = *device->Allocate(404);
  const auto floats = [](const Bytes& bytes) {
    return kernels::View{bytes.mutable_data(), std::ssize(bytes), DType::kF32,
                         4};
  };
  const auto negate = [&](int64_t count, const Bytes& in, const Bytes& out) {
    return device->Launch(kernels::Unary{
        count, {kernels::UnaryOp::kNeg}, floats(in), floats(out)});
  };
  EXPECT_EQ(negate(101, large, small), kOverrunError);
  EXPECT_EQ(negate(101, small, large), kOverrunError);
  EXPECT_EQ(negate(100, small, large), std::nullopt);
}

TEST(Emulator, AnOverrunOfSharedMemoryFailsTheLaunch) {
  emulator::Launch({1, 32, 31 * 4}, [] {
    emulator::SharedMemory().Set(emulator::threadIdx.x, 1.0F);
  });
  EXPECT_EQ(emulator::TakeError(), kOverrunError);
}

TEST(Emulator, FreshMemoryIsPoisoned) {
  EXPECT_TRUE(std::isnan(
      LoadUnaligned<float>(MakeEmulatedCudaDevice(0)->Allocate(4)->data())));
  emulator::Launch({2, 1, 4}, [] {
    EXPECT_TRUE(std::isnan(emulator::SharedMemory().Get<float>(0)));
    emulator::SharedMemory().Set(0, 1.0F);
  });
}

TEST(Emulator, ABarrierThatSomeThreadsSkipFailsTheLaunch) {
  emulator::Launch({1, 32}, [] {
    if (emulator::threadIdx.x < 16) emulator::SyncThreads("kernel.cu", 7);
  });
  EXPECT_THAT(
      emulator::TakeError(),
      Optional(HasSubstr(
          "not all threads of a block reach the barrier at kernel.cu:7")));
}

TEST(Emulator, RefusesTheShapesThatCudaDoes) {
  for (const LaunchShape& shape :
       {LaunchShape{0, 32}, {1, 2048}, {1, 32, 64 << 10}}) {
    emulator::Launch(shape, [] { ADD_FAILURE() << "it ran"; });
    EXPECT_THAT(emulator::TakeError(), Optional(HasSubstr("CUDA refuses")));
  }
}

}  // namespace
}  // namespace ferry::runtime
