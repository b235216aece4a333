#include "ferry/core/models/tasks.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/errors.h"

namespace ferry::models {
namespace {

struct TaskNames {
  std::string_view name, class_suffix;
};

// In the order of `Task`.
constexpr TaskNames kTaskNames[] = {
    {"text-generation", "ForCausalLM"},
    {"text2text-generation", "ForConditionalGeneration"},
    {"automatic-speech-recognition", "ForConditionalGeneration"},
    {"feature-extraction", "Model"},
    {"fill-mask", "ForMaskedLM"},
    {"text-classification", "ForSequenceClassification"},
    {"token-classification", "ForTokenClassification"},
    {"question-answering", "ForQuestionAnswering"},
    {"image-classification", "ForImageClassification"},
};

constexpr std::pair<std::string_view, Task> kTaskSynonyms[] = {
    {"image-feature-extraction", Task::kFeatureExtraction},
    {"sentence-similarity", Task::kFeatureExtraction},
    {"summarization", Task::kTextToText},
    {"translation", Task::kTextToText},
    {"zero-shot-classification", Task::kTextClassification},
};

}  // namespace

std::string_view TaskName(Task task) {
  return kTaskNames[static_cast<int>(task)].name;
}

absl::StatusOr<Task> ParseTask(std::string_view name) {
  // Optimum asks so for the cache, which a generating model always has here.
  const std::string_view plain = absl::StripSuffix(name, "-with-past");
  const auto* found = std::ranges::find(kTaskNames, plain, &TaskNames::name);
  if (found != std::end(kTaskNames))
    return static_cast<Task>(found - kTaskNames);
  for (const auto& [synonym, task] : kTaskSynonyms) {
    if (synonym == plain) return task;
  }
  return Invalid("there is no task '", name,
                 "'; the tasks are: ", absl::StrJoin(AllTaskNames(), ", "));
}

std::vector<std::string_view> AllTaskNames() {
  std::vector<std::string_view> names;
  for (const TaskNames& each : kTaskNames) names.push_back(each.name);
  return names;
}

std::string_view ClassSuffix(Task task) {
  return kTaskNames[static_cast<int>(task)].class_suffix;
}

bool IsClassFor(std::string_view name, Task task) {
  // GPT2LMHeadModel, and the old T5WithLMHeadModel.
  if (name.ends_with("LMHeadModel")) return Generates(task);
  return name.ends_with(ClassSuffix(task)) && !name.ends_with("HeadsModel");
}

}  // namespace ferry::models
