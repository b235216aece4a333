// Times whole models on several devices, side by side.
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/session.h"
#include "ferry/tools/runtime_benchmark/sample_models.h"
#include "ferry/tools/runtime_benchmark/timing.h"

ABSL_FLAG(std::vector<std::string>, devices,
          std::vector<std::string>({"onnxruntime", "cpu"}),
          "The first is the one to compare with.");
ABSL_FLAG(std::vector<std::string>, sizes, {},
          "NAME=SIZE for dynamic axes, which are otherwise 1.");
ABSL_FLAG(int, threads, 2, "For the CPU and ONNX Runtime; 0 for all cores.");
ABSL_FLAG(int, rounds, 30, "How often each device is timed.");

namespace ferry::benchmark {
namespace {

using runtime::Session;

absl::StatusOr<std::vector<HostTensor>> SampleInputs(const Session& session) {
  std::map<std::string, int64_t> sizes;
  for (const std::string& setting : absl::GetFlag(FLAGS_sizes)) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(setting, '=');
    if (!absl::SimpleAtoi(parts.second, &sizes[parts.first]) ||
        sizes[parts.first] < 0) {
      return absl::InvalidArgumentError("--sizes takes NAME=SIZE, not " +
                                        setting);
    }
  }
  std::vector<HostTensor> inputs;
  for (const ValueInfo& info : session.inputs()) {
    Dims shape;
    for (const DeclaredDim& dim :
         info.dims.value_or(std::vector<DeclaredDim>())) {
      // A decoder's mask is as long as "past_sequence_length +
      // sequence_length".
      int64_t sum = 0;
      for (const std::string_view name : absl::StrSplit(dim.name, " + "))
        sum += sizes.emplace(name, 1).first->second;
      shape.push_back(dim.size.value_or(sum));
    }
    inputs.push_back(SampleTensor(info.dtype, shape));
  }
  return inputs;
}

absl::Status Compare(const std::string& path) {
  std::vector<std::unique_ptr<Session>> sessions;
  for (const std::string& device : absl::GetFlag(FLAGS_devices)) {
    FERRY_ASSIGN_OR_RETURN(
        sessions.emplace_back(),
        Session::Open(
            path, {.device = device, .threads = absl::GetFlag(FLAGS_threads)}));
  }
  if (sessions.empty())
    return absl::InvalidArgumentError("--devices lists none");
  FERRY_ASSIGN_OR_RETURN(const std::vector<HostTensor> inputs,
                         SampleInputs(*sessions[0]));
  std::vector<absl::StatusOr<std::vector<HostTensor>>> outputs(sessions.size());
  std::vector<std::function<void()>> contestants(sessions.size());
  for (size_t i = 0; i < sessions.size(); ++i)
    contestants[i] = [&, i] { outputs[i] = sessions[i]->Run(inputs); };
  const std::vector<Timing> timings =
      TimeInTurn(contestants, absl::GetFlag(FLAGS_rounds));
  std::printf("%s\n  %-32s %9s %7s %10s %7s %11s\n",
              std::filesystem::path(path).filename().c_str(), "device",
              "least ms", "ratio", "median ms", "ratio", "difference");
  for (size_t i = 0; i < sessions.size(); ++i) {
    FERRY_RETURN_IF_ERROR(outputs[i].status());
    double difference = 0;
    for (size_t j = 0; j < outputs[i]->size(); ++j)
      difference = std::max(
          difference, RelativeDifference((*outputs[i])[j], (*outputs[0])[j]));
    std::printf("  %-32s %9.1f %7.2f %10.1f %7.2f %11.1e\n",
                sessions[i]->device().c_str(), timings[i].least_ms,
                timings[i].least_ms / timings[0].least_ms, timings[i].median_ms,
                timings[i].median_ms / timings[0].median_ms, difference);
  }
  return absl::OkStatus();
}

absl::Status CompareAll(std::vector<std::string> paths) {
  std::unique_ptr<StagingFolder> scratch;
  if (paths.empty()) {
    FERRY_ASSIGN_OR_RETURN(
        scratch, StagingFolder::Beside(std::filesystem::temp_directory_path() /
                                       "samples"));
    FERRY_ASSIGN_OR_RETURN(paths, WriteSampleModels(scratch->PathOf(".")));
  }
  for (const std::string& path : paths) FERRY_RETURN_IF_ERROR(Compare(path));
  return absl::OkStatus();
}

}  // namespace
}  // namespace ferry::benchmark

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "[FLAGS] [MODEL.onnx]...\nWithout a model, it makes two of its own.");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      ferry::benchmark::CompareAll({arguments.begin() + 1, arguments.end()});
  if (!status.ok())
    std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
