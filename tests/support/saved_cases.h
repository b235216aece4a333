#ifndef FERRY_TESTS_SUPPORT_SAVED_CASES_H_
#define FERRY_TESTS_SUPPORT_SAVED_CASES_H_

// Fixtures whose reference results come from the framework that saved them.

#include <ostream>
#include <string>
#include <vector>

namespace ferry::test {

// A line of FOLDER/cases.txt: a name, then flags or values for --input.
struct SavedCase {
  std::string name;
  std::string stem;  // FOLDER/NAME.
  std::vector<std::string> flags;
};
void PrintTo(const SavedCase& saved, std::ostream* out);

std::vector<SavedCase> SavedCases(const std::string& folder);

// Compares an export, in ONNX Runtime, with the first `runs` in STEM.npz. Run i
// has the inputs xI_0, xI_1... and the outputs yI_0, yI_1...
void ExpectSavedResults(const std::string& path, const std::string& stem,
                        int runs = 100);

// Exports with the command line, and expects that to succeed. Gives the path.
std::string ExportFile(const std::string& model,
                       std::vector<std::string> flags);
// The same for an export that fails with status 1. Gives the error.
std::string Refusal(const std::string& model,
                    std::vector<std::string> flags = {});

}  // namespace ferry::test

#endif  // FERRY_TESTS_SUPPORT_SAVED_CASES_H_
