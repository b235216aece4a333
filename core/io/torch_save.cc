#include "ferry/core/io/torch_save.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/storage.h"
#include "ferry/core/io/zip.h"

namespace ferry {

absl::StatusOr<Pickle> ReadTorchSave(
    const Bytes& file, std::function<bool(std::string_view)> allows_class) {
  FERRY_ASSIGN_OR_RETURN(ZipArchive archive, ZipArchive::Open(file));
  archive.EnterFolderOf("data.pkl");
  FERRY_RETURN_IF_ERROR(CheckByteOrder(archive));
  FERRY_ASSIGN_OR_RETURN(const Bytes data, archive.Read("data.pkl"));
  const auto storage = [&](std::string_view key) {
    return archive.Read(absl::StrCat("data/", key));
  };
  return ReadPickle(data.view(), {storage, std::move(allows_class)});
}

absl::StatusOr<TensorsByName> ReadStateDict(const Bytes& file) {
  FERRY_ASSIGN_OR_RETURN(const Pickle pickle, ReadTorchSave(file));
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
