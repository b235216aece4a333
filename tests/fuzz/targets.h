#ifndef FERRY_TESTS_FUZZ_TARGETS_H_
#define FERRY_TESTS_FUZZ_TARGETS_H_

// Feeds any bytes to each of Ferry's parsers. A target may refuse them, but may
// not crash, hang or run out of memory.

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::fuzz {

struct Target {
  std::string_view name;
  // Returns whether the input was accepted.
  bool (*run)(std::string_view input);
  // Valid inputs, made from the fixtures under the working directory.
  std::vector<std::string> (*seeds)();
};

std::span<const Target> Targets();

}  // namespace ferry::fuzz

#endif  // FERRY_TESTS_FUZZ_TARGETS_H_
