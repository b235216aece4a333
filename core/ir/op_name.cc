#include "ferry/core/ir/op_name.h"

#include <algorithm>
#include <mutex>
#include <ostream>

#include "absl/base/no_destructor.h"
#include "absl/container/node_hash_set.h"

namespace ferry {

std::string_view OpName::Intern(std::string_view text) {
  if (text.empty()) return "";
  static std::mutex mutex;
  static absl::NoDestructor<absl::node_hash_set<std::string>> texts;
  const std::lock_guard lock(mutex);
  const auto found = texts->find(text);
  return found != texts->end() ? *found : *texts->emplace(text).first;
}

bool OpName::IsAnyOf(std::span<const OpName> names) const {
  return std::ranges::find(names, *this) != names.end();
}

OpName& OpName::operator+=(std::string_view tail) {
  return *this = *this + tail;
}

std::ostream& operator<<(std::ostream& out, const OpName& name) {
  return out << name.text_;
}

}  // namespace ferry
