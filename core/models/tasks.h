#ifndef FERRY_CORE_MODELS_TASKS_H_
#define FERRY_CORE_MODELS_TASKS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace ferry::models {

// What a model is exported to do. It decides the head.
enum class Task : uint8_t {
  kTextGeneration,
  kTextToText,
  kSpeechRecognition,
  kFeatureExtraction,
  kFillMask,
  kTextClassification,
  kTokenClassification,
  kQuestionAnswering,
  kImageClassification,
};

inline bool Generates(Task task) { return task <= Task::kSpeechRecognition; }

// The names are those of Hugging Face's pipelines, and their synonyms.
std::string_view TaskName(Task task);
absl::StatusOr<Task> ParseTask(std::string_view name);
// Without the synonyms.
std::vector<std::string_view> AllTaskNames();

// How transformers ends the names of the classes for this task: "ForMaskedLM".
std::string_view ClassSuffix(Task task);
// Whether a class of this name is for this task.
bool IsClassFor(std::string_view name, Task task);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_TASKS_H_
