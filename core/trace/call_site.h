#ifndef FERRY_CORE_TRACE_CALL_SITE_H_
#define FERRY_CORE_TRACE_CALL_SITE_H_

#include <string_view>

#include "ferry/core/ir/graph.h"
#include "ferry/core/trace/operand.h"

namespace ferry::trace {

// Marks a call of a module on this thread while it lives.
class CallSite {
 public:
  // `module` is a dotted path, which must outlive this.
  CallSite(std::string_view module, Here here);
  CallSite(const CallSite&) = delete;
  CallSite& operator=(const CallSite&) = delete;
  ~CallSite();

  // Where an operation at `here` belongs. Inside Ferry's own modules, that is
  // the line of the user's code that called them.
  static LocationPtr Locate(Here here);

 private:
  std::string_view module_;
  Here here_;
  const CallSite* outer_;
};

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_CALL_SITE_H_
