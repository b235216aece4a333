#ifndef FERRY_API_EXPORT_H_
#define FERRY_API_EXPORT_H_

// From a source program to a verified ONNX file.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/api/report/report.h"
#include "ferry/backends/backend.h"
#include "ferry/core/io/tensor_file.h"
#include "ferry/core/trace/dynamic_shapes.h"
#include "ferry/core/trace/trace.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

class Extensions;
struct SourceFacts;

enum class Precision : uint8_t {
  kAsSource,
  kFp16,  // For weights and products; fragile operators stay in f32.
  kFp32,  // As PyTorch's `model.float()`: inputs and outputs change too.
  // See docs/quantization.md. Inputs and outputs keep their types.
  kInt8,
  kInt4,
};

struct ExportOptions {
  // "auto", "dynamo", "legacy", or the name of one in `extensions`.
  std::string backend = "auto";
  int opset = 20;
  bool optimize = true;
  Precision precision = Precision::kAsSource;

  // Two ways to declare dynamic sizes. Only one may be used.
  DynamicShapes dynamic_shapes;
  DynamicAxes dynamic_axes;
  SizeOblivious size_oblivious = SizeOblivious::kAuto;
  // A condition that cannot be proved becomes a check inside the graph.
  bool runtime_asserts = false;
  // Only these outputs, and the inputs that they need. Empty for all.
  std::vector<std::string> outputs;

  // Buffers that the model changes become inputs. The new value of each, and of
  // each input that it changes, becomes the output next.NAME.
  bool explicit_state = false;
  // An unsupported operator becomes an ATen node, which only PyTorch can run.
  bool aten_fallback = false;
  // The paths of submodules that become ONNX functions.
  std::vector<std::string> keep_modules;
  // Must outlive the result.
  const Extensions* extensions = nullptr;

  // Puts the weights in PATH.data even below 2 GiB.
  bool external_data = false;
  // Records the author's file, line and code in each node.
  bool source_locations = false;
  // Adds what ONNX's own shape inference finds. Its failure is a warning.
  bool infer_shapes = false;

  bool verify = true;
  VerifyOptions verification;

  // Filled as far as the export gets, also if it fails. Must outlive the
  // result.
  Report* report = nullptr;
  // Told of each stage, such as "writing, 40%"; from any thread, one at a time.
  std::function<void(std::string_view)> progress;

  // "portable", "onnxruntime", "openvino", "tensorrt", "web", or the name of
  // one in `extensions`.
  std::string target = "portable";
  // A folder that gets the graph after each pass, in the text form.
  std::string dump_passes;
  // What follows the model's path in that of its external data.
  std::string data_suffix = ".data";

  // These two are for fp16, int8 and int4. Samples of each input, by name,
  // stacked along its first axis. Some are held out to measure the error on.
  std::optional<TensorFile> calibration;
  // The most that the precision may cost. Layers get more bits until the export
  // keeps to it; if none does, that counts as a difference.
  std::optional<double> max_error;
};

// The error that an export gives for options that are wrong or conflict.
absl::Status CheckOptions(const ExportOptions& options);

// Whether `status` says that verification found a difference, or that no
// export meets `max_error`.
inline bool IsDifference(const absl::Status& status) {
  return absl::IsDataLoss(status);
}

// An export, with how it came about. Its weights stay in the source's memory
// or file, which must not change while it lives.
class Exported {
 public:
  // Runs the backend, and nothing else.
  static absl::StatusOr<Exported> Convert(Program source,
                                          const ExportOptions& options);
  Exported(Exported&&) noexcept;
  Exported& operator=(Exported&&) noexcept;
  ~Exported();

  const std::string& backend() const { return attempts().back().backend; }
  const std::vector<Attempt>& attempts() const;
  const std::vector<Assumption>& assumptions() const;
  const std::vector<std::string>& warnings() const;
  // Of the last `Save` or `Verify`; null before that, and if verification is
  // off.
  const Verification* verification() const;
  // Null unless the precision is int8 or int4, or has samples or a budget.
  const Quantization* quantization() const;
  const Program& source() const;
  // For a `FileBackend`, this holds its primitives, and the opset 0.
  const OnnxProgram& onnx() const;
  // The ONNX graph in the text form of docs/architecture.md.
  std::string ToString() const;

  // Runs the optimizer, for an export that was made without it.
  absl::Status Optimize();

  struct Saved {
    int64_t bytes = 0;
    bool has_external_data = false;
  };
  // Writes the model, verifies that file unless the options say not to, and
  // only then moves it to `path`. A failure leaves what was there.
  absl::StatusOr<Saved> Save(const std::string& path);
  // The same with a temporary file, whatever the options say.
  absl::Status Verify();

  // Takes and gives flat tensors, in the order of the model's.
  absl::StatusOr<std::vector<HostTensor>> Run(
      std::span<const HostTensor> inputs, const std::string& device = "cpu");

 private:
  struct State;
  friend absl::StatusOr<Exported> ConvertWithFacts(Program source,
                                                   const ExportOptions& options,
                                                   const SourceFacts& facts);
  explicit Exported(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Converts, verifies and saves. With an empty path, it keeps no file.
absl::StatusOr<Exported> Export(Program source, const std::string& path,
                                const ExportOptions& options = {});

// The same for a model written in C++: a module with a `forward`, or anything
// callable. `inputs` are its example arguments.
template <typename Model, typename... Arguments>
absl::StatusOr<Exported> Export(Model&& model,
                                const Inputs<Arguments...>& inputs,
                                const std::string& path,
                                ExportOptions options = {}) {
  const auto fail = [&](const absl::Status& status) {
    return options.report ? options.report->Ended(status) : status;
  };
  if (absl::Status status = CheckOptions(options); !status.ok())
    return fail(status);
  const DynamicShapes shapes =
      options.dynamic_axes.empty()
          ? std::exchange(options.dynamic_shapes, {})
          : DynamicShapes(std::exchange(options.dynamic_axes, {}));
  absl::StatusOr<Program> source =
      Trace(model, inputs, shapes, options.size_oblivious);
  if (!source.ok()) return fail(source.status());
  return Export(*std::move(source), path, options);
}

// Exports a Hugging Face checkpoint to a folder that its loaders read. `task`
// overrides the head that its config names. The folder changes only if every
// graph in it passes. `options.report` has the details.
absl::Status ExportCheckpoint(const std::string& checkpoint,
                              const std::string& folder,
                              const ExportOptions& options = {},
                              const std::string& task = "");

// Compares an ONNX file, from any exporter, with a source.
absl::StatusOr<Verification> Verify(const Program& source,
                                    const std::string& path,
                                    const VerifyOptions& options = {},
                                    const Extensions* extensions = nullptr);

}  // namespace ferry

#endif  // FERRY_API_EXPORT_H_
