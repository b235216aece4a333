#include "ferry/core/frontends/mxnet/params.h"

#include <cstdint>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry::mxnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t kV1 = 0xF993FAC8, kV2 = 0xF993FAC9, kV3 = 0xF993FACA;

template <typename... Numbers>
std::string Pack(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

std::string FileWith(const std::string& array) {
  return Pack(int64_t{0x112}, int64_t{0}, int64_t{1}) + array +
         Pack(int64_t{1}, int64_t{5}) + "aux:w";
}

// The device, the type f32, and two elements.
std::string Tail() { return Pack(1, 0, 0, 1.5F, -2.0F); }

absl::StatusOr<Params> Parse(const std::string& file) {
  return ParseParams(Bytes::CopyOf(file));
}

TEST(Params, ReadsEveryVersion) {
  const std::string shape = Pack(2, int64_t{2}, int64_t{1});
  for (const std::string& head : {Pack(2, 2, 1), Pack(kV1) + shape,
                                  Pack(kV2, 0) + shape, Pack(kV3, 0) + shape}) {
    const absl::StatusOr<Params> params = Parse(FileWith(head + Tail()));
    ASSERT_TRUE(params.ok()) << params.status();
    EXPECT_THAT(params->at("w").shape(), ElementsAre(2, 1));
    EXPECT_THAT(params->at("w").ToDoubles(), ElementsAre(1.5, -2));
  }
}

TEST(Params, TakesNoAxesAsAScalarOnlyInVersion3) {
  EXPECT_THAT(Parse(FileWith(Pack(kV3, 0, 0, 1, 0, 4, 7)))->at("w").ToInts(),
              ElementsAre(7));
  EXPECT_TRUE(Parse(FileWith(Pack(kV2, 0, 0)))->empty());
}

TEST(Params, NamesWhatItCannotRead) {
  EXPECT_THAT(Parse(FileWith(Pack(kV2, 1))).status().message(),
              HasSubstr("sparse"));
  EXPECT_THAT(Parse(FileWith(Pack(1, 2, 1, 0, 99))).status().message(),
              HasSubstr("impossible type"));
  EXPECT_THAT(
      Parse(FileWith(Pack(kV1, 1, int64_t{-1}) + Tail())).status().message(),
      HasSubstr("impossible type or shape"));
  const std::string whole = FileWith(Pack(1, 2) + Tail());
  for (size_t size = 16; size < whole.size(); ++size) {
    EXPECT_THAT(Parse(whole.substr(0, size)).status().message(),
                HasSubstr("cut short"))
        << size;
  }
}

}  // namespace
}  // namespace ferry::mxnet
