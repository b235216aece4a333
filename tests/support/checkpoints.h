#ifndef FERRY_TESTS_SUPPORT_CHECKPOINTS_H_
#define FERRY_TESTS_SUPPORT_CHECKPOINTS_H_

// The checkpoints in tests/checkpoints/fixtures, and changed copies of them.

#include <filesystem>
#include <fstream>
#include <string>

#include "ferry/tests/support/support.h"

namespace ferry::test {

inline std::string Fixture(const std::string& name) {
  return "tests/checkpoints/fixtures/" + name;
}

inline void Overwrite(const std::filesystem::path& path,
                      const std::string& content) {
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << content;
}

// `settings` are members of a JSON object, which override the config's own.
inline std::string CopyOfFixture(const std::string& name,
                                 const std::string& settings = "") {
  std::string copy = NewPath(name);
  std::filesystem::copy(Fixture(name), copy,
                        std::filesystem::copy_options::recursive);
  std::string config = ReadFile(copy + "/config.json");
  if (!settings.empty()) config.insert(config.rfind('}'), ", " + settings);
  Overwrite(copy + "/config.json", config);
  return copy;
}

}  // namespace ferry::test

#endif  // FERRY_TESTS_SUPPORT_CHECKPOINTS_H_
