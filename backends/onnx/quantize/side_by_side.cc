#include "ferry/backends/onnx/quantize/side_by_side.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"

namespace ferry::quantize {

absl::Status SideBySide::Visit(
    size_t end, const Value* value,
    const std::function<void(const HostTensor&)>& see) {
  struct Waiting {
    Arg* place;
    int64_t offset;
    DType dtype;
    Dims shape;
  };
  FERRY_ASSIGN_OR_RETURN(const auto file, SpillFile::Create());
  std::vector<Waiting> waiting;
  runs_.reserve(batches_.size());
  for (size_t i = 0; i < batches_.size(); ++i) {
    if (i == runs_.size())
      runs_.push_back(stepper_.Start(batches_[i].Load(program_)));
    eval::PausedRun& run = runs_[i];
    FERRY_RETURN_IF_ERROR(
        WithContext(stepper_.RunUntil(end, run),
                    absl::StrCat("the model fails on calibration batch ", i)));
    if (const auto found = run.values.find(value); found != run.values.end())
      see(eval::AsTensor(found->second.value).Cast(DType::kF32).Copy());
    for (auto& [each, traced] : run.values) {
      const HostTensor* tensor = traced.value.tensor();
      if (tensor == nullptr) continue;
      tensor->bytes().Evict();
      // What cannot be written is a weight, or is on disk already.
      if (!tensor->bytes().writable() || tensor->numel() == 0 ||
          batches_.size() == 1)
        continue;
      FERRY_ASSIGN_OR_RETURN(const int64_t offset, file->Append(*tensor));
      waiting.push_back(
          {&traced.value, offset, tensor->dtype(), tensor->shape()});
      traced.value = Arg();
    }
  }
  FERRY_ASSIGN_OR_RETURN(const Bytes content, file->Map());
  for (const auto& [place, offset, dtype, shape] : waiting)
    *place = SpilledAt(content, offset, dtype, shape);
  return absl::OkStatus();
}

}  // namespace ferry::quantize
