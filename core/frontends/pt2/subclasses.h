#ifndef FERRY_CORE_FRONTENDS_PT2_SUBCLASSES_H_
#define FERRY_CORE_FRONTENDS_PT2_SUBCLASSES_H_

// Weights whose class wraps plain tensors, as torchao's do. The graph reads the
// tensors inside, so the class's code is not needed.

#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "ferry/core/io/torch_save.h"

namespace ferry::pt2 {

// The class of each wrapper. Its attribute A has the name NAME.A.
using ClassesByName = std::map<std::string, std::string, std::less<>>;

// Adds what the torch.save `file` of the weight `name` holds, at any depth.
// Whatever else its pickle names stays inert data. The error is kUnimplemented
// if the weight is no such wrapper.
absl::Status AddWrapper(const Bytes& file, const std::string& name,
                        TensorsByName& tensors, ClassesByName& wrappers);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_SUBCLASSES_H_
