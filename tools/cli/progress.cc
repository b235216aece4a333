#include "ferry/tools/cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <ostream>

namespace ferry::cli {

Progress::Progress(Console console, std::string_view stage) : stage_(stage) {
  if (console.is_process && isatty(STDERR_FILENO) != 0)
    Start(console.err, std::chrono::milliseconds(250));
}

Progress::Progress(std::ostream& terminal, std::string_view stage,
                   std::chrono::milliseconds tick)
    : stage_(stage) {
  Start(terminal, tick);
}

void Progress::Start(std::ostream& terminal, std::chrono::milliseconds tick) {
  thread_ = std::thread([this, &terminal, tick] { Draw(terminal, tick); });
}

void Progress::Show(std::string_view stage) {
  constexpr size_t kWidth = 64;  // A line that wraps cannot be erased.
  const std::lock_guard lock(mutex_);
  stage_ = stage.substr(0, kWidth);
}

void Progress::End() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  ended_changed_.notify_one();
  thread_.join();
}

void Progress::Draw(std::ostream& terminal, std::chrono::milliseconds tick) {
  constexpr char kErase[] = "\r\033[K";
  constexpr int kQuietTicks = 2;
  std::unique_lock lock(mutex_);
  int ticks = 0;
  while (!ended_changed_.wait_for(lock, tick, [&] { return ended_; })) {
    if (++ticks >= kQuietTicks)
      terminal << kErase << "[" << ticks * tick / std::chrono::seconds(1)
               << " s] " << stage_ << std::flush;
  }
  if (ticks >= kQuietTicks) terminal << kErase << std::flush;
}

}  // namespace ferry::cli
