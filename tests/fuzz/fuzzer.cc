// libFuzzer's entry points. FERRY_FUZZ names the target, and the folder that
// FERRY_FUZZ_CORPUS names gets its seeds.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <string_view>

#include "ferry/tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

const ferry::fuzz::Target* target = nullptr;

// The first number or word at or after `from`.
std::string_view TokenAt(std::string_view text, size_t from) {
  const auto is_part = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  const auto* start = std::find_if(text.begin() + from, text.end(), is_part);
  while (start != text.begin() && is_part(start[-1])) --start;
  return {start, std::find_if_not(start, text.end(), is_part)};
}

// Replaces a number by an extreme one, or any token by another of the input.
std::string WithOtherToken(std::string_view text, std::minstd_rand& random) {
  constexpr std::string_view kExtremes[] = {"0",
                                            "1",
                                            "-1",
                                            "2",
                                            "-2",
                                            "3",
                                            "65",
                                            "100000",
                                            "2147483647",
                                            "-2147483648",
                                            "4294967296",
                                            "9223372036854775807",
                                            "-9223372036854775808",
                                            "1e308",
                                            "0.5",
                                            "null",
                                            "None",
                                            "true",
                                            "[]",
                                            "{}"};
  const std::string_view token = TokenAt(text, random() % text.size());
  const bool is_word = token.find_first_not_of("0123456789-.") != token.npos;
  return std::string(text).replace(
      token.data() - text.data(), token.size(),
      random() % 4 < (is_word ? 1 : 3)
          ? kExtremes[random() % std::size(kExtremes)]
          : TokenAt(text, random() % text.size()));
}

}  // namespace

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

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  if (!target->has_tokens || size == 0 || random() % 3 == 0)
    return LLVMFuzzerMutate(data, size, max_size);
  char* const text = reinterpret_cast<char*>(data);
  return WithOtherToken({text, size}, random).copy(text, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
