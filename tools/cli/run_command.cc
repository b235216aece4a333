#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/choices.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/run_timing.h"
#include "ferry/tools/cli/verify_flags.h"

namespace ferry::cli {
namespace {

constexpr Flag kRunFlags[] = {
    {"inputs", "FILE_OR_FOLDER",
     "An .npz or .safetensors file, or a folder of input_N.pb."},
    {"output", "FILE_OR_FOLDER",
     "An .npz or .safetensors file, or else a folder for output_N.pb.", 'o'},
    {.name = "device",
     .value = "D",
     .help =
         "cpu (default), cuda, cuda:N, cuda-emulated, onnxruntime or openvino.",
     .choices = DeviceChoices},
    {"threads", "N", "For cpu, onnxruntime and openvino. Default: all cores."},
    {"onnxruntime", "FILE",
     "The path of libonnxruntime. Default: $FERRY_ONNXRUNTIME."},
    {"openvino", "FILE",
     "The path of libopenvino_c. Default: $FERRY_OPENVINO."},
    {"max-loop-trips", "N",
     "Stops a model whose loops run longer. Default: 1000000."},
    {"repeat", "N", "Times N more runs, and prints the time by operator."},
};

absl::StatusOr<runtime::SessionOptions> ReadSessionOptions(
    const Arguments& arguments) {
  runtime::SessionOptions options = {
      .device = arguments.Get("device", "cpu"),
      .onnxruntime_library = arguments.Get("onnxruntime"),
      .openvino_library = arguments.Get("openvino")};
  FERRY_RETURN_IF_ERROR(CheckDeviceName(options.device));
  FERRY_ASSIGN_OR_RETURN(const int64_t threads,
                         arguments.Integer("threads", 0));
  if (threads < 0 || threads > runtime::kMaxThreads)
    return UsageError(
        absl::StrCat("--threads must be from 0 to ", runtime::kMaxThreads));
  options.threads = threads;
  FERRY_ASSIGN_OR_RETURN(
      options.max_loop_trips,
      arguments.Integer("max-loop-trips", options.max_loop_trips));
  if (options.max_loop_trips < 0)
    return UsageError("--max-loop-trips cannot be negative");
  return options;
}

std::string Describe(const HostValue& value) {
  if (const auto* tensor = std::get_if<HostTensor>(&value)) {
    return absl::StrCat(tensor->dtype(), "[",
                        absl::StrJoin(tensor->shape(), ","), "]");
  }
  const auto* items = std::get_if<std::vector<HostTensor>>(&value);
  return items != nullptr ? "a sequence of " + Counted(items->size(), "tensor")
                          : "none";
}

absl::Status RunModel(const Arguments& arguments, Console console) {
  const std::string &model = arguments.operands[0],
                    source = arguments.Get("inputs"),
                    target = arguments.Get("output");
  FERRY_ASSIGN_OR_RETURN(const runtime::SessionOptions options,
                         ReadSessionOptions(arguments));
  FERRY_ASSIGN_OR_RETURN(const int64_t repeats, arguments.Integer("repeat", 1));
  if (repeats < 1 || repeats > kMaxRepeats)
    return UsageError(absl::StrCat("--repeat must be from 1 to ", kMaxRepeats));
  // A folder can hold both inputs and outputs.
  const bool to_file =
      target.ends_with(".npz") || target.ends_with(".safetensors");
  if (IsSameFile(target, model) || (to_file && IsSameFile(target, source))) {
    return UsageError(
        absl::StrCat("-o would overwrite ", target, ", which is an input"));
  }
  if (options.device == "onnxruntime" || options.device == "openvino")
    FERRY_RETURN_IF_ERROR(CheckNotAPipe(model));
  FERRY_ASSIGN_OR_RETURN(const auto session,
                         runtime::Session::Open(model, options));
  std::vector<HostValue> inputs;
  if (arguments.Has("inputs")) {
    FERRY_ASSIGN_OR_RETURN(inputs, ReadValues(source, session->inputs()));
  } else if (!session->inputs().empty()) {
    const auto declare = [](std::string* out, const ValueInfo& info) {
      absl::StrAppend(out, info.name, "=", TypeText(info));
    };
    return UsageError(
        absl::StrCat("--inputs is needed, with ",
                     absl::StrJoin(session->inputs(), ", ", declare)));
  }
  runtime::RunReport report;
  FERRY_ASSIGN_OR_RETURN(const std::vector<HostValue> outputs,
                         session->RunValues(inputs, {.report = &report}));
  if (arguments.Has("output"))
    FERRY_RETURN_IF_ERROR(WriteValues(target, session->outputs(), outputs));

  console.out << "Ran " << model << " on " << session->device() << "\n";
  for (size_t i = 0; i < outputs.size(); ++i)
    console.out << "  " << session->outputs()[i].name << ": "
                << Describe(outputs[i]) << "\n";
  if (!report.host_nodes.empty())
    console.out << "Computed on the host: "
                << absl::StrJoin(report.host_nodes, ", ") << "\n";
  if (arguments.Has("output")) console.out << "Wrote " << target << "\n";
  return arguments.Has("repeat")
             ? PrintTimings(*session, inputs, repeats, console.out)
             : absl::OkStatus();
}

}  // namespace

Command RunCommand() {
  return {
      .name = "run",
      .usage = "MODEL.onnx --inputs FILE_OR_FOLDER -o FILE_OR_FOLDER [FLAGS]",
      .summary = "Runs an ONNX model and writes its outputs.",
      .operands = 1,
      .flags = Joined({kRunFlags}),
      .examples =
          "ferry run model.onnx --inputs in.npz -o out.npz\n"
          "ferry run model.onnx --inputs in.npz --repeat 20\n"
          "ferry run model.onnx --inputs test_data_set_0 -o out --device cuda",
      .run = RunModel};
}

}  // namespace ferry::cli
