#include "ferry/api/tooling.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {

Command PublishCommand() {
  return {.name = "_publish",
          .usage = "MODEL.onnx DESTINATION.onnx",
          .summary = "Moves an export into place.",
          .operands = 2,
          .run = [](const Arguments& arguments, Console) {
            return PublishWrittenModel(arguments.operands[0],
                                       arguments.operands[1]);
          }};
}

}  // namespace ferry::cli
