#ifndef FERRY_TOOLS_CLI_INTERRUPTION_H_
#define FERRY_TOOLS_CLI_INTERRUPTION_H_

#include <atomic>
#include <csignal>
#include <thread>

#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// While it lives, SIGINT, SIGTERM and SIGHUP remove all unfinished files before
// they end the process. Make it before any other thread.
class Interruption {
 public:
  explicit Interruption(Console console);
  ~Interruption();

 private:
  sigset_t signals_ = {}, earlier_ = {};
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_INTERRUPTION_H_
