#ifndef FERRY_CORE_IR_UNIQUE_NAMES_H_
#define FERRY_CORE_IR_UNIQUE_NAMES_H_

#include <string>

#include "absl/container/flat_hash_map.h"

namespace ferry {

// Hands out each name once, and numbers the repeats.
class UniqueNames {
 public:
  std::string Take(const std::string& wanted) {
    std::string name = wanted;
    while (!repeats_.try_emplace(name, 0).second) {
      name = wanted + "_" + std::to_string(++repeats_[wanted]);
    }
    return name;
  }

 private:
  absl::flat_hash_map<std::string, int> repeats_;
};

}  // namespace ferry

#endif  // FERRY_CORE_IR_UNIQUE_NAMES_H_
