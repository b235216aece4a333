#include "ferry/tests/fuzz/seeds.h"

#include <algorithm>
#include <filesystem>

#include "absl/base/no_destructor.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/tests/fuzz/archives.h"

namespace ferry::fuzz {

std::string Read(const std::string& path) {
  return std::string(MapFile(path).value_or(Bytes()).view());
}

Inputs Paths(const std::string& folder, std::string_view suffix) {
  Inputs paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().string().ends_with(suffix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

Inputs Files(const std::string& folder, std::string_view suffix) {
  Inputs contents = Paths(folder, suffix);
  for (std::string& path : contents) path = Read(path);
  return contents;
}

Inputs EntriesOf(const std::string& folder, std::string_view suffix,
                 std::string_view ending) {
  Inputs contents;
  for (const std::string& path : Paths(folder, suffix)) {
    for (const auto& [name, content] : Unzip(path)) {
      if (name.ends_with(ending)) contents.push_back(content);
    }
  }
  return contents;
}

Inputs Small(Inputs inputs, size_t max_size) {
  std::erase_if(inputs, [&](const std::string& input) {
    return input.empty() || input.size() > max_size;
  });
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  return inputs;
}

Inputs SizeSeeds() {
  return {"Add(Mul(Integer(2), Symbol('s0', positive=True)), Integer(-3))",
          "FloorDiv(Max(Integer(1), Symbol('s1')), Pow(Symbol('s2'), "
          "Integer(2)))",
          "(a + 3) // 2 % b >= min(a, b ** 2) and not max(a, 1) == "
          "broadcast(b, c) or a < 9"};
}

std::string Scratch(const std::string& name) {
  static const absl::NoDestructor folder(
      *StagingFolder::Beside(std::filesystem::temp_directory_path() / "fuzz"));
  return (*folder)->PathOf(name);
}

std::string WriteScratch(const std::string& name, std::string_view content) {
  std::string path = Scratch(name);
  if (!std::filesystem::remove(path))
    std::filesystem::create_directories(
        std::filesystem::path(path).parent_path());
  OutputFile(path, name).WriteAt(0, content);
  return path;
}

}  // namespace ferry::fuzz
