#ifndef FERRY_CORE_FRONTENDS_LOAD_OPTIONS_H_
#define FERRY_CORE_FRONTENDS_LOAD_OPTIONS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/frontends/input_spec.h"
#include "ferry/core/io/tensor_file.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// What a model's file may leave unsaid.
struct LoadOptions {
  std::vector<InputSpec> inputs;
  // Example values, which also give the inputs their types and shapes.
  std::optional<TensorFile> examples;
  // The method of a TorchScript module; `forward` if empty.
  std::string method;
  // The weights of an MXNet symbol; if empty, they are looked for beside it.
  std::string params;
  // Declares dynamic sizes. It is called once, as soon as the program has its
  // inputs, and a reader may then build the other sizes into the graph. If it
  // is unset, a TorchScript graph keeps every size open to a later declaration.
  std::function<absl::Status(Program&)> declare;
};

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_LOAD_OPTIONS_H_
