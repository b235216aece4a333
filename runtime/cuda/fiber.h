#ifndef FERRY_RUNTIME_CUDA_FIBER_H_
#define FERRY_RUNTIME_CUDA_FIBER_H_

#include <ucontext.h>

#include <csetjmp>
#include <cstddef>
#include <functional>
#include <memory>

namespace ferry::runtime::emulator {

// A function with a stack of its own, which it can leave and come back to.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Runs until the body yields or returns. After a return, it starts over.
  void Resume();
  // Called by the body.
  void Yield();

 private:
  // Where one side goes on when the other leaves.
  struct Side {
    ucontext_t context = {};
    std::jmp_buf jump = {};
    bool has_jump = false;
    // AddressSanitizer must be told which stack is in use.
    const void* stack = nullptr;
    size_t stack_bytes = 0;
  };

  static void Enter();
  static void Switch(Side& from, Side& to);

  std::function<void()> body_;
  std::unique_ptr<char[]> stack_;
  Side inside_, outside_;
};

}  // namespace ferry::runtime::emulator

#endif  // FERRY_RUNTIME_CUDA_FIBER_H_
