#include "ferry/core/trace/call_site.h"

#include <memory>
#include <string>
#include <utility>

namespace ferry::trace {
namespace {

thread_local const CallSite* innermost = nullptr;

bool IsFerrySource(std::string_view file) {
  constexpr std::string_view kThisFile = __FILE__;
  constexpr std::string_view kCore =
      kThisFile.substr(0, kThisFile.rfind("trace/"));
  if (file.find("/ferry/core/") != std::string_view::npos) return true;
  if (!file.starts_with(kCore) || file.ends_with("_test.cc")) return false;
  file.remove_prefix(kCore.size());
  return file.starts_with("trace/") || file.starts_with("nn/");
}

}  // namespace

CallSite::CallSite(std::string_view module, Here here)
    : module_(module), here_(here), outer_(std::exchange(innermost, this)) {}

CallSite::~CallSite() { innermost = outer_; }

LocationPtr CallSite::Locate(Here here) {
  for (const CallSite* site = innermost;
       site != nullptr && IsFerrySource(here.file); site = site->outer_) {
    if (!IsFerrySource(site->here_.file)) here = site->here_;
  }
  return std::make_shared<const Location>(
      Location{.file = here.file,
               .line = here.line,
               .module = std::string(innermost ? innermost->module_ : "")});
}

}  // namespace ferry::trace
