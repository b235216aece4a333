#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAVED_VALUES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAVED_VALUES_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/frontends/torchscript/archive.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// Brings the module tree and the constants of an archive into a machine.
class SavedValues {
 public:
  SavedValues(Archive& archive, Machine& machine)
      : archive_(archive), machine_(machine) {}

  // Each tensor becomes a constant that is named by its dotted path.
  Datum Load(const PickleValue& value, const std::string& path);

  // The one object that stands for this member of an enum.
  Datum EnumMember(const std::string& type, const Class& definition,
                   const std::string& name);

  // The loaded objects that are still to be given their state through
  // __setstate__, each with that state. Inner ones come first.
  std::vector<std::pair<Datum, Datum>> TakeStates();

 private:
  struct Pending {
    const PickleValue* value;
    Datum datum;
  };

  Datum Start(const PickleValue& value, const std::string& path);
  Datum StartRecord(const PickleValue& record, const std::string& path);
  void Fill(const PickleValue& value, const Datum& datum);
  const Class* ClassOf(const std::string& type);

  Archive& archive_;
  Machine& machine_;
  absl::flat_hash_map<const PickleValue*, Datum> loaded_;
  std::vector<Pending> pending_;  // Containers that are still empty.
  std::map<std::pair<std::string, std::string>, Datum> members_;
  std::vector<std::pair<Datum, Datum>> states_;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SAVED_VALUES_H_
