#include "ferry/core/io/torch_save.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/storage.h"
#include "ferry/core/io/zip.h"

namespace ferry {
namespace {

// The pickle of PyTorch's magic number.
constexpr std::string_view kLegacyMagic =
    "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

absl::StatusOr<Pickle> TakePickle(std::string_view& rest,
                                  const PickleOptions& options = {}) {
  FERRY_ASSIGN_OR_RETURN(Pickle pickle, ReadPickle(rest, options));
  rest.remove_prefix(pickle.size);
  return pickle;
}

// The pickles are a version, facts about the system, the object, and the keys
// of its storages. Each storage follows as a count and its elements. Only the
// object tells their types, so it is read twice.
absl::StatusOr<Pickle> ReadLegacyTorchSave(const Bytes& file) {
  std::string_view rest = file.view().substr(kLegacyMagic.size());
  FERRY_RETURN_IF_ERROR(TakePickle(rest).status());
  FERRY_RETURN_IF_ERROR(TakePickle(rest).status());
  const std::string_view object = rest;
  FERRY_ASSIGN_OR_RETURN(
      const Pickle draft,
      TakePickle(rest, {[&](std::string_view) { return file; }}));
  std::map<std::string, int64_t> element_sizes;
  for (const PickleValue& value : draft.values) {
    if (value.kind == PickleValue::Kind::kStorage)
      element_sizes[value.text] = SizeOf(value.tensor.dtype());
  }
  FERRY_ASSIGN_OR_RETURN(const Pickle keys, TakePickle(rest));
  std::map<std::string, Bytes, std::less<>> storages;
  for (const PickleValue* key : keys.root->items) {
    const int64_t size = element_sizes[key->text];
    if (size == 0) return Invalid("it has a storage that no tensor uses");
    uint64_t count = 0;
    if (rest.copy(reinterpret_cast<char*>(&count), 8) < 8 ||
        count > (rest.size() - 8) / size)
      return Invalid("it is cut short");
    const size_t bytes = count * size;
    storages[key->text] = file.Slice(file.size() - rest.size() + 8, bytes);
    rest.remove_prefix(8 + bytes);
  }
  return ReadPickle(object,
                    {[&](std::string_view key) -> absl::StatusOr<Bytes> {
                      const auto found = storages.find(key);
                      if (found == storages.end())
                        return Invalid("it lacks the storage ", key);
                      return found->second;
                    }});
}

}  // namespace

bool IsLegacyTorchSave(std::string_view content) {
  return content.starts_with(kLegacyMagic);
}

absl::StatusOr<Pickle> ReadTorchSave(
    const Bytes& file, std::function<bool(std::string_view)> allows_class,
    bool allows_calls) {
  FERRY_ASSIGN_OR_RETURN(ZipArchive archive, ZipArchive::Open(file));
  archive.EnterFolderOf("data.pkl");
  FERRY_RETURN_IF_ERROR(CheckByteOrder(archive));
  FERRY_ASSIGN_OR_RETURN(const Bytes data, archive.Read("data.pkl"));
  const auto storage = [&](std::string_view key) {
    return ReadStorage(archive, absl::StrCat("data/", key));
  };
  return ReadPickle(data.view(),
                    {storage, std::move(allows_class), allows_calls});
}

absl::StatusOr<TensorsByName> ReadStateDict(const Bytes& file) {
  FERRY_ASSIGN_OR_RETURN(const Pickle pickle, IsLegacyTorchSave(file.view())
                                                  ? ReadLegacyTorchSave(file)
                                                  : ReadTorchSave(file));
  if (pickle.root->kind != PickleValue::Kind::kDict) {
    return absl::InvalidArgumentError("it does not hold a dict of tensors");
  }
  TensorsByName tensors;
  const std::vector<PickleValue*>& items = pickle.root->items;
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i + 1]->kind == PickleValue::Kind::kTensor)
      tensors[items[i]->text] = items[i + 1]->tensor;
  }
  return tensors;
}

}  // namespace ferry
