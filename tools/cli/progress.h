#ifndef FERRY_TOOLS_CLI_PROGRESS_H_
#define FERRY_TOOLS_CLI_PROGRESS_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// One line that says what long work is doing, if standard error is a terminal.
class Progress {
 public:
  Progress(Console console, std::string_view stage);
  // Draws on any stream, every `tick` from the second one on.
  Progress(std::ostream& terminal, std::string_view stage,
           std::chrono::milliseconds tick);
  ~Progress() { End(); }

  void Show(std::string_view stage);
  // Erases the line. Call it before printing anything else.
  void End();

 private:
  void Start(std::ostream& terminal, std::chrono::milliseconds tick);
  void Draw(std::ostream& terminal, std::chrono::milliseconds tick);

  std::mutex mutex_;
  std::condition_variable ended_changed_;
  bool ended_ = false;
  std::string stage_;
  std::thread thread_;
};

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_PROGRESS_H_
