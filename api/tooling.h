#ifndef FERRY_API_TOOLING_H_
#define FERRY_API_TOOLING_H_

// What Ferry's own command uses besides ferry.h, to read files and describe
// models. None of this is public: it may change in any release.

// IWYU pragma: begin_exports
#include "ferry/api/folder_export.h"
#include "ferry/api/folders/loader_files.h"
#include "ferry/api/inspection/inspection.h"
#include "ferry/api/overrides.h"
#include "ferry/api/precision.h"
#include "ferry/api/report/contents.h"
#include "ferry/api/report/describe.h"
#include "ferry/api/report/phrases.h"
#include "ferry/api/report/render.h"
#include "ferry/backends/onnx/writer/publish.h"
#include "ferry/backends/onnx/writer/writer.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/base/version.h"
#include "ferry/core/frontends/inputs.h"
#include "ferry/core/frontends/onnx/reader.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/io/storage.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/printer.h"
#include "ferry/core/models/tasks.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/passes/unsupported.h"
#include "ferry/runtime/verify/summary.h"
// IWYU pragma: end_exports

#endif  // FERRY_API_TOOLING_H_
