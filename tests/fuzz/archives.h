#ifndef FERRY_TESTS_FUZZ_ARCHIVES_H_
#define FERRY_TESTS_FUZZ_ARCHIVES_H_

// Takes archives apart and puts them together, with checksums that hold, so
// that a changed entry reaches the parser behind the zip reader.

#include <map>
#include <string>

namespace ferry::fuzz {

using Entries = std::map<std::string, std::string>;

// Empty if the file is no archive.
Entries Unzip(const std::string& path);
std::string Zip(const Entries& entries, bool deflate = false);

}  // namespace ferry::fuzz

#endif  // FERRY_TESTS_FUZZ_ARCHIVES_H_
