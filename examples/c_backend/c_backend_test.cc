#include "ferry/examples/c_backend/c_backend.h"

#include <filesystem>

#include "ferry/tests/support/support.h"

namespace ferry::examples {
namespace {

absl::Status ToC(const auto& model, const std::string& path) {
  Extensions extensions;
  extensions.AddBackend(std::make_shared<CBackend>());
  return Export(model, Inputs(Named("x", Randn({2, 3}))), path,
                {.backend = "c",
                 .dynamic_axes = {{"x", {{0, "batch"}}}},
                 .extensions = &extensions})
      .status();
}

// tests/consumer/plugin compiles and runs such a function.
TEST(CBackend, KeepsTheBatchSymbolic) {
  const std::string path = test::NewPath("model.c");
  ASSERT_OK(ToC(nn::Sequential(nn::Linear(3, 4), nn::ReLU()), path));
  EXPECT_THAT(
      test::ReadFile(path),
      test::Mentions({"long n_batch, const float* v0", "i < 1 * n_batch * 4"}));
  EXPECT_EQ(std::filesystem::file_size(path + ".weights"),
            (3 * 4 + 4) * sizeof(float));
}

TEST(CBackend, RefusesWhatItCannotWriteAndLeavesNothing) {
  const std::string path = test::NewPath("model.c");
  EXPECT_THAT(test::ErrorOf(ToC([](const Tensor& x) { return x.sin(); }, path)),
              test::Mentions({"cannot write aten::sin", "c_backend_test.cc:"}));
  EXPECT_TRUE(
      std::filesystem::is_empty(std::filesystem::path(path).parent_path()));
}

}  // namespace
}  // namespace ferry::examples
