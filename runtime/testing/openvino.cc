#include "ferry/runtime/testing/openvino.h"

#include <filesystem>

namespace ferry::runtime {

SessionOptions PinnedOpenVino() {
  // Outside the runfiles this comes out empty, which leaves the usual search.
  std::error_code ignored;
  return {.device = "openvino",
          .threads = 1,
          .openvino_library =
              std::filesystem::canonical(FERRY_PINNED_OPENVINO, ignored)};
}

}  // namespace ferry::runtime
