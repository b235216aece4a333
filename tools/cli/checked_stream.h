#ifndef FERRY_TOOLS_CLI_CHECKED_STREAM_H_
#define FERRY_TOOLS_CLI_CHECKED_STREAM_H_

#include <ostream>
#include <streambuf>
#include <string_view>

#include "absl/status/status.h"

namespace ferry::cli {

// Passes everything on to another stream, and remembers why that first failed.
class CheckedStream : private std::streambuf, public std::ostream {
 public:
  // `label` is what the error calls the stream.
  CheckedStream(std::ostream& target, std::string_view label)
      : std::ostream(this), target_(target), label_(label) {}

  // Flushes. An error if any text was lost.
  absl::Status Finish();

 private:
  std::streamsize xsputn(const char* text, std::streamsize count) override;
  int overflow(int character) override;
  int sync() override;
  bool TargetIsGood();

  std::ostream& target_;
  std::string_view label_;
  absl::Status status_;
};

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_CHECKED_STREAM_H_
