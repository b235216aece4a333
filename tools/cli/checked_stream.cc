#include "ferry/tools/cli/checked_stream.h"

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"

namespace ferry::cli {

absl::Status CheckedStream::Finish() {
  CheckedStream::sync();
  return status_;
}

std::streamsize CheckedStream::xsputn(const char* text, std::streamsize count) {
  errno = 0;
  target_.write(text, count);
  return TargetIsGood() ? count : 0;
}

int CheckedStream::overflow(int character) {
  const char text = static_cast<char>(character);
  return character == EOF || xsputn(&text, 1) == 1 ? 0 : EOF;
}

int CheckedStream::sync() {
  errno = 0;
  target_.flush();
  return TargetIsGood() ? 0 : -1;
}

bool CheckedStream::TargetIsGood() {
  if (!target_ && status_.ok()) {
    status_ = absl::ErrnoToStatus(errno != 0 ? errno : EIO,
                                  absl::StrCat("cannot write to ", label_));
  }
  return status_.ok();
}

}  // namespace ferry::cli
