#include "ferry/core/frontends/torchscript/saved_values.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/packed_parameters.h"
#include "ferry/core/frontends/torchscript/saved_quantized.h"
#include "ferry/core/frontends/torchscript/sparse.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;
using Saved = PickleValue::Kind;

// Paths only name things, so those of a tree without end may be cut.
constexpr size_t kMaxPathLength = 1000;

std::string Child(const std::string& path, std::string_view name) {
  return absl::StrCat(path, path.empty() ? "" : ".",
                      name.substr(0, kMaxPathLength))
      .substr(0, kMaxPathLength);
}

}  // namespace

Datum SavedValues::Load(const PickleValue& value, const std::string& path) {
  Datum root = Start(value, path);
  for (size_t i = 0; i < pending_.size() && machine_.ok(); ++i) {
    const Pending next = pending_[i];
    Fill(*next.value, next.datum);
  }
  pending_.clear();
  return root;
}

Datum SavedValues::Start(const PickleValue& value, const std::string& path) {
  if (const auto known = loaded_.find(&value); known != loaded_.end()) {
    return known->second;
  }
  Datum datum;
  switch (value.kind) {
    case Saved::kBool:
      return Datum::Number(value.integer != 0);
    case Saved::kInt:
      return Datum::Number(value.integer);
    case Saved::kFloat:
      return Datum::Number(value.real);
    case Saved::kNone:
      // The module is read as `map_location="cpu"` would load it.
      return value.text == "torch.device" ? Datum::String("cpu") : datum;
    case Saved::kGlobal:
    case Saved::kStorage:
      return datum;
    case Saved::kString:
      datum = Datum::String(value.text);
      break;
    case Saved::kTensor:
      datum = Datum::Tensor(machine_.recorder().Constant(value.tensor, path));
      machine_.builder().SetLayout(
          datum.arg.value(),
          {value.tensor.shape(), value.tensor.strides(), value.offset});
      if (value.integer != 0)
        machine_.gradients().required.insert(datum.arg.value());
      break;
    case Saved::kRecord:
      datum = value.text == kRebuildSparse
                  ? LoadSparseTensor(machine_, value, path)
              : IsSavedQuantizedTensor(value)
                  ? LoadQuantizedTensor(machine_, value, path)
                  : StartRecord(value, path);
      break;
    case Saved::kTuple:
    case Saved::kList:
    case Saved::kDict:
      datum = machine_.heap().New(value.kind == Saved::kTuple  ? Kind::kTuple
                                  : value.kind == Saved::kList ? Kind::kList
                                                               : Kind::kDict);
      datum.container->path = path;
      pending_.push_back({&value, datum});
  }
  return loaded_[&value] = datum;
}

const Class* SavedValues::ClassOf(const std::string& type) {
  const absl::StatusOr<Definition> definition = archive_.Find(type);
  machine_.Update(definition.status());
  return definition.ok() ? definition->type : nullptr;
}

Datum SavedValues::StartRecord(const PickleValue& record,
                               const std::string& path) {
  const Class* type = ClassOf(record.text);
  if (type != nullptr && type->base == "Enum" && record.items.size() == 1) {
    const PickleValue& value = *record.items[0];
    const Arg literal = value.kind == Saved::kString  ? Arg(value.text)
                        : value.kind == Saved::kFloat ? Arg(value.real)
                                                      : Arg(value.integer);
    for (const auto& [name, member] : type->constants) {
      if (member.literal == literal)
        return EnumMember(record.text, *type, name);
    }
    return machine_.Fail(absl::StrCat(path, " is no member of ", record.text));
  }
  Datum object = machine_.heap().New(Kind::kObject, {}, record.text);
  object.container->path = path;
  object.container->is_singleton = true;
  pending_.push_back({&record, object});
  return object;
}

void SavedValues::Fill(const PickleValue& value, const Datum& datum) {
  const std::string& path = datum.container->path;
  const Class* type =
      datum.kind == Kind::kObject ? ClassOf(value.text) : nullptr;
  const PickleValue* source = &value;
  if (datum.kind == Kind::kObject) {
    if (value.items.empty()) return;
    source = value.items.back();
    if (IsPackedClass(value.text)) {
      datum.container->entries.Set(Datum::String("state"),
                                   Start(*source, path));
      return;
    }
    if (type != nullptr && type->methods.contains("__setstate__")) {
      states_.emplace_back(datum, Start(*source, path));
      return;
    }
    if (source->kind != Saved::kDict) return;
  }
  // It is new, so there is nothing to undo.
  Entries& entries = datum.container->entries;
  const std::vector<PickleValue*>& items = source->items;
  const size_t step = source->kind == Saved::kDict ? 2 : 1;
  for (size_t i = 0; i + step <= items.size() && machine_.CountSteps(4);
       i += step) {
    const bool named = step == 2 && items[i]->kind == Saved::kString;
    const std::string name = named ? items[i]->text.substr(0, kMaxPathLength)
                                   : absl::StrCat(i / step);
    if (step == 2) entries.keys.push_back(Start(*items[i], ""));
    entries.items.push_back(Start(*items[i + step - 1], Child(path, name)));
    if (const Datum& item = entries.items.back();
        type != nullptr && item.kind == Kind::kList &&
        machine_.CountSteps(std::ssize(type->fields) / 16)) {
      const auto field =
          std::ranges::find(type->fields, name, &Function::Parameter::name);
      if (field != type->fields.end())
        item.container->item_type = DeclaredItemType(field->type);
    }
  }
}

Datum SavedValues::EnumMember(const std::string& type, const Class& definition,
                              const std::string& name) {
  const auto value = definition.constants.find(name);
  if (value == definition.constants.end()) {
    return machine_.Fail(absl::StrCat(type, " has no member ", name));
  }
  Datum& member = members_[{type, name}];
  if (member.is_none()) {
    member = machine_.heap().New(
        Kind::kObject,
        {{Datum::String("name"), Datum::String("value")},
         {Datum::String(name), Datum::Literal(value->second.literal)}},
        type);
    member.container->is_singleton = true;
  }
  return member;
}

std::vector<std::pair<Datum, Datum>> SavedValues::TakeStates() {
  std::ranges::reverse(states_);
  return std::exchange(states_, {});
}

}  // namespace ferry::torchscript
