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
  // Whether inputs are JSON or the like, which few changes of bytes keep valid.
  bool has_tokens = false;
};

// All of them: those that take an input through a backend or the runtime, and
// then the three groups below.
std::span<const Target> Targets();

// These stop after the parser, so that a million inputs take minutes. Each
// group is in the file of its name.
std::span<const Target> FileParsers();
std::span<const Target> ModelParsers();
std::span<const Target> SettingParsers();

}  // namespace ferry::fuzz

#endif  // FERRY_TESTS_FUZZ_TARGETS_H_
