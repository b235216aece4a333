#ifndef FERRY_TESTS_FUZZ_SEEDS_H_
#define FERRY_TESTS_FUZZ_SEEDS_H_

// The fixtures that seeds are made of, and files for parsers that take a path.

#include <string>
#include <string_view>
#include <vector>

namespace ferry::fuzz {

using Inputs = std::vector<std::string>;

inline constexpr char kPt2[] = "tests/pt2/fixtures/2.13/";
inline constexpr char kScript[] = "tests/torchscript/fixtures/";
inline constexpr char kMxnet[] = "tests/mxnet/fixtures/";
inline constexpr char kCheckpoints[] = "tests/checkpoints/fixtures/";

std::string Read(const std::string& path);
// The paths in a folder that have this suffix, and the contents of those files.
Inputs Paths(const std::string& folder, std::string_view suffix);
Inputs Files(const std::string& folder, std::string_view suffix);
// The entries with this ending, of the archives with this suffix.
Inputs EntriesOf(const std::string& folder, std::string_view suffix,
                 std::string_view ending);
// Without repeats, and without those of more than `max_size` bytes.
Inputs Small(Inputs inputs, size_t max_size);

// Sizes and conditions, as in a .pt2 file and in the metadata of an export.
Inputs SizeSeeds();

// A path in this process's own folder.
std::string Scratch(const std::string& name);
// Replaces that file, and gives its path.
std::string WriteScratch(const std::string& name, std::string_view content);

}  // namespace ferry::fuzz

#endif  // FERRY_TESTS_FUZZ_SEEDS_H_
