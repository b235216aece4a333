// libFuzzer's entry points. FERRY_FUZZ names the target, and the folder that
// FERRY_FUZZ_CORPUS names gets its seeds.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "ferry/tests/fuzz/targets.h"

namespace {
const ferry::fuzz::Target* target = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const auto targets = ferry::fuzz::Targets();
  const char* name = std::getenv("FERRY_FUZZ");
  const auto found =
      std::ranges::find(targets, name ? name : "", &ferry::fuzz::Target::name);
  if (found == targets.end()) {
    for (const auto& each : targets) std::cout << each.name << "\n";
    std::exit(name == nullptr ? 0 : 2);
  }
  target = &*found;
  if (const char* corpus = std::getenv("FERRY_FUZZ_CORPUS")) {
    int count = 0;
    for (const std::string& seed : target->seeds())
      std::ofstream(std::string(corpus) + "/seed" + std::to_string(count++))
          << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
