#include "ferry/runtime/testing/onnxruntime.h"

#include <filesystem>

namespace ferry::runtime {

SessionOptions PinnedOnnxRuntime() {
  // The library finds its own dependencies beside its real path. Outside the
  // runfiles this comes out empty, which leaves the usual search.
  std::error_code ignored;
  return {.device = "onnxruntime",
          .threads = 1,
          .onnxruntime_library =
              std::filesystem::canonical(FERRY_PINNED_ONNXRUNTIME, ignored)};
}

}  // namespace ferry::runtime
