// The checked longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "ferry/runtime/cuda/fiber.h"

#include <utility>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FERRY_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define FERRY_SANITIZED
#endif
#endif

namespace ferry::runtime::emulator {
namespace {

constexpr size_t kStackBytes = 64 << 10;

thread_local Fiber* entering = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), stack_(new char[kStackBytes]) {
  getcontext(&inside_.context);
  inside_.context.uc_stack = {.ss_sp = stack_.get(), .ss_size = kStackBytes};
  makecontext(&inside_.context, Enter, 0);
}

void Fiber::Enter() {
  for (Fiber& self = *entering;; self.Yield()) self.body_();
}

void Fiber::Resume() {
  entering = this;
  Switch(outside_, inside_);
}

void Fiber::Yield() { Switch(inside_, outside_); }

// swapcontext makes a system call each time, which longjmp saves. Sanitizers
// can follow only the former.
void Fiber::Switch(Side& from, Side& to) {
#ifdef FERRY_SANITIZED
  swapcontext(&from.context, &to.context);
#else
  from.has_jump = true;
  if (_setjmp(from.jump) != 0) return;
  if (to.has_jump) _longjmp(to.jump, 1);
  setcontext(&to.context);
#endif
}

}  // namespace ferry::runtime::emulator
