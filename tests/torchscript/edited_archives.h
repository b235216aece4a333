#ifndef FERRY_TESTS_TORCHSCRIPT_EDITED_ARCHIVES_H_
#define FERRY_TESTS_TORCHSCRIPT_EDITED_ARCHIVES_H_

// Makes TorchScript archives from the fixtures.

#include <string>

#include "ferry/tests/fuzz/archives.h"

namespace ferry::test {

inline constexpr char kCode[] = "code/__torch__.py";

// The entries are named without the archive's folder.
fuzz::Entries Unzip(const std::string& path);
std::string Zip(const fuzz::Entries& entries);

// The path of an archive whose forward(self, x) has this body, from line 3 on.
std::string Script(const std::string& body, const std::string& version = "10");

}  // namespace ferry::test

#endif  // FERRY_TESTS_TORCHSCRIPT_EDITED_ARCHIVES_H_
