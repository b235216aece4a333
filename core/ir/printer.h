#ifndef FERRY_CORE_IR_PRINTER_H_
#define FERRY_CORE_IR_PRINTER_H_

#include <cstdint>
#include <string>

#include "ferry/core/ir/program.h"

namespace ferry {

struct PrintOptions {
  // A larger constant prints as `{...}`, which does not parse.
  int64_t max_elements = 16;
  bool locations = true;
};

// The text form, which docs/architecture.md describes and parser.h reads.
std::string Print(const Program& program, const PrintOptions& options = {});

}  // namespace ferry

#endif  // FERRY_CORE_IR_PRINTER_H_
