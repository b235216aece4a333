// The checked longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "ferry/runtime/cuda/fiber.h"

#include <utility>

#ifdef __has_feature
#define FERRY_HAS_FEATURE(name) __has_feature(name)
#else
#define FERRY_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || FERRY_HAS_FEATURE(address_sanitizer)
#define FERRY_ASAN
#include <sanitizer/common_interface_defs.h>
#elif defined(__SANITIZE_THREAD__) || FERRY_HAS_FEATURE(thread_sanitizer)
#define FERRY_TSAN
#endif

namespace ferry::runtime::emulator {
namespace {

// Room for unoptimized frames with a sanitizer's padding. Only the pages that
// are touched cost memory.
constexpr size_t kStackBytes = 128 << 10;

thread_local Fiber* entering = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), stack_(new char[kStackBytes]) {
  inside_.stack = stack_.get();
  inside_.stack_bytes = kStackBytes;
  getcontext(&inside_.context);
  inside_.context.uc_stack = {.ss_sp = stack_.get(), .ss_size = kStackBytes};
  makecontext(&inside_.context, Enter, 0);
}

void Fiber::Enter() {
  Fiber& self = *entering;
#ifdef FERRY_ASAN
  __sanitizer_finish_switch_fiber(nullptr, &self.outside_.stack,
                                  &self.outside_.stack_bytes);
#endif
  for (;; self.Yield()) self.body_();
}

void Fiber::Resume() {
  entering = this;
  Switch(outside_, inside_);
}

void Fiber::Yield() { Switch(inside_, outside_); }

// swapcontext makes a system call each time, which longjmp saves. Sanitizers
// can follow only the former.
void Fiber::Switch(Side& from, Side& to) {
#if defined(FERRY_ASAN)
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);
  swapcontext(&from.context, &to.context);
  __sanitizer_finish_switch_fiber(fake_stack, &to.stack, &to.stack_bytes);
#elif defined(FERRY_TSAN)
  swapcontext(&from.context, &to.context);
#else
  from.has_jump = true;
  if (_setjmp(from.jump) != 0) return;
  if (to.has_jump) _longjmp(to.jump, 1);
  setcontext(&to.context);
#endif
}

}  // namespace ferry::runtime::emulator
