// What the `cuda` device does besides running kernels, as far as it can be
// tested without a GPU.
#include <memory>

#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/cuda/requirements.h"
#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/contrib.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/fault_latch.h"
#include "ferry/runtime/ops/movement.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Optional;

class CountingDevice final : public Device {
 public:
  std::string description() const override { return "counting"; }
  bool is_host() const override { return false; }
  std::optional<Bytes> Allocate(size_t size) override {
    return emulated_->Allocate(size);
  }
  DeviceError Upload(std::string_view from, char* to) override {
    return emulated_->Upload(from, to);
  }
  DeviceError Download(std::string_view from, char* to) override {
    ++downloads;
    return emulated_->Download(from, to);
  }
  DeviceError Launch(const kernels::Kernel& kernel) override {
    return emulated_->Launch(kernel);
  }

  int downloads = 0;

 private:
  std::unique_ptr<Device> emulated_ = MakeEmulatedCudaDevice(0);
};

TEST(FaultLatch, ChecksIndicesWithoutWaitingForTheDevice) {
  CountingDevice device;
  FaultLatch latch(device);
  Compute c(device);
  const Tensor table = IntVector({5, 6});
  const auto gather = [&](int64_t index) {
    return Gather(c, table, SelectSlices(table, IntScalar(index), 0));
  };
  const Tensor sum = Add(c, gather(0), gather(1));
  EXPECT_EQ(device.downloads, 0);
  EXPECT_EQ(c.Int(sum), 11);
  gather(2);
  gather(0);
  EXPECT_TRUE(c.ok());
  EXPECT_TRUE(latch.IsSet());
}

TEST(FaultLatch, ChecksPositionsAndQuantizedRowsToo) {
  for (const bool rotates : {false, true}) {
    CountingDevice device;
    FaultLatch latch(device);
    Compute c(device);
    const Tensor table = Zeros(c, DType::kF32, {2, 1}),
                 codes = Zeros(c, DType::kU8, {2, 1});
    const auto read_row = [&](int64_t row) {
      const Tensor index = c.Resident(IntScalar(row).Reshaped({1, 1}));
      if (rotates) {
        Rotate(c, table.Reshaped({1, 1, 1, 2}), index, table, table, false);
      } else {
        DequantizedRows(c,
                        {.rows = 2, .columns = 1, .codes = NumbersOf(c, codes)},
                        DType::kF32, index);
      }
    };
    read_row(1);
    EXPECT_EQ(device.downloads, 0);
    EXPECT_FALSE(latch.IsSet());
    read_row(2);
    EXPECT_TRUE(c.ok());
    EXPECT_TRUE(latch.IsSet());
  }
}

TEST(Downloads, OfTheSameLengthsWaitOnce) {
  CountingDevice device;
  Compute c(device);
  const Tensor lengths = Iota(c, 3);
  EXPECT_EQ(c.Ints(lengths), (Dims{0, 1, 2}));
  EXPECT_EQ(c.Ints(lengths.Reshaped({3, 1})), (Dims{0, 1, 2}));
  EXPECT_EQ(device.downloads, 1);
}

TEST(CudaRequirements, NameWhatIsThereAndWhatIsNeeded) {
  EXPECT_THAT(CheckDriver(12040, 13000),
              Optional(AllOf(HasSubstr("supports CUDA 12.4"),
                             HasSubstr("built with CUDA 13.0"))));
  EXPECT_EQ(CheckDriver(0, 13000), "no NVIDIA driver is installed");
  EXPECT_EQ(CheckDriver(13000, 13020), std::nullopt);
  EXPECT_EQ(CheckOrdinal(1, 1), "the only visible GPU is cuda:0");
  EXPECT_EQ(CheckOrdinal(4, 4), "the visible GPUs are cuda:0 to cuda:3");
  EXPECT_EQ(CheckOrdinal(3, 4), std::nullopt);
  EXPECT_THAT(CheckCapability("V100", 7, 0),
              Optional(HasSubstr("V100 has compute capability 7.0")));
  EXPECT_EQ(CheckCapability("T4", 7, 5), std::nullopt);
}

}  // namespace
}  // namespace ferry::runtime
