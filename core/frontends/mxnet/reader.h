#ifndef FERRY_CORE_FRONTENDS_MXNET_READER_H_
#define FERRY_CORE_FRONTENDS_MXNET_READER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/frontends/load_options.h"
#include "ferry/core/ir/program.h"

namespace ferry::mxnet {

// Reads the symbol file at `path`, whose text is `content`, with its weights.
// The variables that have no weights are the inputs. The graph is for
// inference: what only training needs, such as labels, is left out.
absl::StatusOr<Program> ReadProgram(std::string_view content,
                                    const std::string& path,
                                    const LoadOptions& options);

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_READER_H_
