#include "ferry/core/frontends/pt2/subclasses.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/storage.h"
#include "ferry/core/io/zip.h"

namespace ferry::pt2 {
namespace {

using Kind = PickleValue::Kind;

// The record of a wrapper has its rebuilding function and then its state.
bool IsWrapper(const PickleValue& value) {
  return value.kind == Kind::kRecord && value.items.size() == 2 &&
         value.items[0]->kind == Kind::kGlobal &&
         value.items[0]->text == "torch._utils._rebuild_wrapper_subclass";
}

absl::StatusOr<Pickle> ReadAsInertData(const Bytes& file) {
  FERRY_ASSIGN_OR_RETURN(ZipArchive archive, ZipArchive::Open(file));
  archive.EnterFolderOf("data.pkl");
  FERRY_RETURN_IF_ERROR(CheckByteOrder(archive));
  FERRY_ASSIGN_OR_RETURN(const Bytes data, archive.Read("data.pkl"));
  return ReadPickle(data.view(),
                    {.storage =
                         [&](std::string_view key) {
                           return ReadStorage(archive,
                                              absl::StrCat("data/", key));
                         },
                     .allows_class = [](std::string_view) { return true; },
                     .has_enums = true});
}

}  // namespace

absl::Status AddWrapper(const Bytes& file, const std::string& name,
                        TensorsByName& tensors, ClassesByName& wrappers) {
  FERRY_ASSIGN_OR_RETURN(const Pickle pickle, ReadAsInertData(file));
  if (!IsWrapper(*pickle.root)) {
    return absl::UnimplementedError(
        "it is not a plain dense tensor, nor a subclass that wraps such "
        "tensors");
  }
  // A pickle's values may be shared, or form cycles.
  constexpr size_t kMaxAttributes = 1000, kMaxNameBytes = 4096;
  std::vector<std::pair<std::string, const PickleValue*>> found = {
      {name, pickle.root}};
  for (size_t next = 0; next < found.size(); ++next) {
    const auto [path, value] = found[next];
    if (value->kind == Kind::kTensor) tensors.emplace(path, value->tensor);
    if (!IsWrapper(*value)) continue;
    wrappers[path] = value->text;
    // A class with __slots__ has two dicts.
    PickleValue* state = value->items[1];
    for (const PickleValue* dict :
         state->kind == Kind::kTuple ? state->items : std::vector{state}) {
      if (dict->kind != Kind::kDict) continue;
      for (size_t i = 0; i + 1 < dict->items.size(); i += 2) {
        found.emplace_back(absl::StrCat(path, ".", dict->items[i]->text),
                           dict->items[i + 1]);
        if (found.size() > kMaxAttributes ||
            found.back().first.size() > kMaxNameBytes)
          return absl::InvalidArgumentError("it has too many attributes");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace ferry::pt2
