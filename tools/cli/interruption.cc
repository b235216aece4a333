#include "ferry/tools/cli/interruption.h"

#include <pthread.h>

#include "ferry/api/tooling.h"

namespace ferry::cli {
namespace {

// Wakes the waiting thread. By default it does nothing else.
constexpr int kWake = SIGURG;

}  // namespace

Interruption::Interruption(Console console) {
  if (!console.is_process) return;
  sigemptyset(&signals_);
  sigaddset(&signals_, kWake);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_DFL)
      sigaddset(&signals_, signal);  // Unlike under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &signals_, &earlier_);
  thread_ = std::thread([this] {
    int signal = kWake;
    while (signal == kWake && !ended_) sigwait(&signals_, &signal);
    if (signal == kWake) return;
    StagingFolder::AbandonAll();
    pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
    raise(signal);
  });
}

Interruption::~Interruption() {
  if (!thread_.joinable()) return;
  ended_ = true;
  pthread_kill(thread_.native_handle(), kWake);
  thread_.join();
  pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
}

}  // namespace ferry::cli
