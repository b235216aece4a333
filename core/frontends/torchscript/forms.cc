#include "ferry/core/frontends/torchscript/forms.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/columns.h"
#include "ferry/core/frontends/torchscript/region.h"
#include "ferry/core/frontends/torchscript/runs.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// A loop that makes a new variant on each trip must not be followed for ever.
constexpr size_t kMaxVariants = 32;
constexpr int64_t kMaxTextVariants = 8;

bool IsTextForm(const Form& form) {
  return form.kind == Kind::kString || form.kind == Kind::kText;
}

Form UnknownTextForm() {
  return {.kind = Kind::kText, .constant = Datum::UnknownText()};
}

Form TextForm(Machine& machine, const Datum& text) {
  Form form = {Kind::kText};
  if (std::ranges::any_of(text.arg.items(), &Arg::is_none))
    return UnknownTextForm();
  form.constant = {
      Kind::kText, text.arg.MapLeaves([&](const Arg& piece) {
        if (piece.kind() == Arg::Kind::kString) return piece;
        form.parts.push_back({Kind::kNumber, Type::Number(DType::kI64)});
        return Arg(machine.IsNatural(piece));
      })};
  return form;
}

// The entry of a dict, as an item of a run: see dicts.cc.
Form EntryForm(Machine& machine, const Datum& key, const Datum& value,
               int depth) {
  const Form own = FormOf(machine, key, depth);
  const Form code = {Kind::kTensor, {DType::kI64, {kTextCodeLength}}};
  return {.kind = Kind::kTuple,
          .parts = {key.is_text() ? code : own, own,
                    FormOf(machine, value, depth)}};
}

// Its variants may have been edited since it was made.
Form ChoiceForm(Machine& machine, const Datum& choice, int depth) {
  Form form = {.kind = Kind::kChoice, .origin = choice.container->origin};
  const std::vector<Datum>& items = choice.container->entries.items;
  for (size_t i = 1; i < items.size(); i += 2) {
    form.parts.push_back(FormOf(machine, items[i], depth + 1));
    if (form.parts.back().kind == Kind::kStale) return {Kind::kStale};
  }
  return Portable(machine, form);
}

// How many entries at the front have a place that is known at export.
size_t FixedEntries(const Container& container) {
  const Entries& entries = container.entries;
  if (container.kind == Kind::kList)
    return HasRun(entries) ? 0 : entries.items.size();
  if (container.kind != Kind::kDict) return entries.items.size();
  return std::ranges::find_if(entries.keys,
                              [](const Datum& key) {
                                return key.kind == Kind::kRun ||
                                       key.kind == Kind::kText ||
                                       key.arg.value() != nullptr;
                              }) -
         entries.keys.begin();
}

void EndInRun(Machine& machine, Form& form, size_t fixed, const Form& item) {
  form.parts.resize(fixed);
  form.parts.push_back(RunForm(machine, item));
  if (form.kind != Kind::kDict) return;
  form.keys.resize(fixed);
  form.keys.push_back({Kind::kRun});
}

// One form for the parts of a list or a dict from `first` on.
Form MergeTail(Machine& machine, Form item, const Form& whole, size_t first) {
  for (size_t i = first; i < whole.parts.size() && machine.ok(); ++i) {
    Form next = whole.parts[i];
    if (next.kind == Kind::kRun) {
      next = whole.parts[i].parts[0];
    } else if (whole.kind == Kind::kDict) {
      next = EntryForm(machine, whole.keys[i], {}, 0);
      next.parts.back() = whole.parts[i];
    }
    item =
        item.kind == Kind::kUninitialized ? next : Merge(machine, item, next);
  }
  return item;
}

Form MergeLeaves(Machine& machine, Form a, const Form& b) {
  if (!a.type.known() || !b.type.known()) return a.type.known() ? b : a;
  const ShapeEnv& sizes = machine.builder().sizes();
  for (int axis = 0; axis < a.type.rank(); ++axis) {
    Expr& size = a.type.shape[axis];
    const Expr& other = b.type.shape[axis];
    if (!size.valid() || !other.valid() ||
        (size != other && sizes.Simplify(size) != sizes.Simplify(other))) {
      size = Expr::Invalid();
    }
  }
  return a;
}

Form MergeAlike(Machine& machine, const Form& a, const Form& b) {
  if (a.is_leaf()) return MergeLeaves(machine, a, b);
  if (a.kind == Kind::kRun)
    return RunForm(machine, Merge(machine, a.parts[0], b.parts[0]));
  Form form = a;
  form.frozen |= b.frozen;
  if (form.item_type == DType::kUnknown) form.item_type = b.item_type;
  size_t fixed = a.parts.size();
  if (a.parts.size() != b.parts.size() || a.keys != b.keys ||
      a.ends_in_run() != b.ends_in_run()) {
    fixed = std::ranges::mismatch(a.keys, b.keys).in1 - a.keys.begin();
    EndInRun(machine, form, fixed,
             MergeTail(machine, MergeTail(machine, {}, a, fixed), b, fixed));
  }
  for (size_t i = 0; i < fixed && machine.ok(); ++i)
    form.parts[i] = Merge(machine, a.parts[i], b.parts[i]);
  return form;
}

// Messages grow in many ways, and nothing needs to know which.
void BlurManyTexts(std::vector<Form>& variants) {
  const auto texts = std::ranges::count_if(variants, IsTextForm);
  if (texts > kMaxTextVariants ||
      (texts > 1 && std::ranges::count(variants, UnknownTextForm()) > 0)) {
    const auto first = std::ranges::find_if(variants, IsTextForm);
    *first = UnknownTextForm();
    variants.erase(std::remove_if(first + 1, variants.end(), IsTextForm),
                   variants.end());
  }
}

std::span<const Form> VariantsOf(const Form& form) {
  return form.kind == Kind::kChoice ? form.parts : std::span(&form, 1);
}

Form MergeVariants(Machine& machine, const Form& a, const Form& b) {
  Form choice = {.kind = Kind::kChoice,
                 .origin = a.origin   ? a.origin
                           : b.origin ? b.origin
                                      : machine.builder().location()};
  std::vector<Form>& variants = choice.parts;
  variants.assign(VariantsOf(a).begin(), VariantsOf(a).end());
  for (const Form& variant : VariantsOf(b)) {
    const auto alike = std::ranges::find_if(
        variants, [&](const Form& each) { return AreAlike(each, variant); });
    if (alike == variants.end()) {
      variants.push_back(variant);
    } else {
      *alike = Merge(machine, *alike, variant);
    }
  }
  BlurManyTexts(variants);
  if (variants.size() > kMaxVariants) {
    machine.Unsupported(
        absl::StrCat("a value that may take more than ", kMaxVariants,
                     " forms at run time, such as ", variants[0].Describe(),
                     " and ", variants[1].Describe(), ","));
  }
  return variants.size() == 1 ? variants[0] : Portable(machine, choice);
}

void AddLeaves(const Form& form, std::vector<Form>& leaves) {
  if (form.is_leaf()) return leaves.push_back(form);
  if (form.kind == Kind::kRun) {
    for (const Form& item : ColumnItems(form.parts[0])) {
      for (Type& type : ColumnTypes(item.type))
        leaves.push_back({Kind::kTensor, std::move(type), item.untyped, true});
    }
    return;
  }
  for (const Form& part : form.parts) {
    if (form.kind == Kind::kChoice)
      leaves.push_back({Kind::kNumber, Type::Number(DType::kBool)});
    AddLeaves(part, leaves);
  }
}

}  // namespace

bool Form::HasOpenStructure() const {
  return kind == Kind::kRun || kind == Kind::kChoice ||
         std::ranges::any_of(parts, &Form::HasOpenStructure);
}

std::string Form::Describe() const {
  if (kind == Kind::kNumber) return type.ToString();
  if (kind == Kind::kTensor)
    return absl::StrCat("a tensor of ", type.dtype, " and rank ", type.rank());
  return std::string(Datum{kind}.Describe());
}

Form FormOf(Machine& machine, const Datum& datum, int depth) {
  if (depth > kMaxNesting) machine.Unsupported("nesting this deep");
  if (!machine.CountSteps(1)) return {};
  if (datum.is_number() || datum.is_tensor()) {
    const Type type = machine.builder().TypeOf(datum.arg);
    return {datum.kind, type, type.known() ? Arg() : datum.arg};
  }
  if (datum.kind == Kind::kText) return TextForm(machine, datum);
  if (datum.container == nullptr || datum.container->is_singleton)
    return {.kind = datum.kind, .constant = datum};
  if (datum.kind == Kind::kRun)
    return {.kind = Kind::kRun, .parts = {ItemFormOf(machine, datum)}};
  if (datum.kind == Kind::kChoice) return ChoiceForm(machine, datum, depth);
  const Container& container = *datum.container;
  const Entries& entries = container.entries;
  if (entries.state == Entries::State::kStale) return {Kind::kStale};
  Form form = {.kind = datum.kind,
               .keys = entries.keys,
               .class_name = container.type,
               .item_type = container.item_type,
               .rank = container.rank,
               .frozen = entries.state == Entries::State::kFrozen};
  const size_t fixed = FixedEntries(container);
  for (size_t i = 0; i < fixed && machine.ok(); ++i)
    form.parts.push_back(FormOf(machine, entries.items[i], depth + 1));
  if (fixed < entries.items.size())
    EndInRun(machine, form, fixed, FormOfItems(machine, entries, fixed, depth));
  return form;
}

Form FormOfItems(Machine& machine, const Entries& entries, size_t first,
                 int depth) {
  Form all;
  for (size_t i = first; i < entries.items.size() && machine.ok(); ++i) {
    const Datum& item = entries.items[i];
    const Form form =
        item.kind == Kind::kRun ? ItemFormOf(machine, item)
        : entries.keys.empty()
            ? FormOf(machine, item, depth + 1)
            : EntryForm(machine, entries.keys[i], item, depth + 1);
    all = i == first ? form : Merge(machine, all, form);
  }
  return all;
}

Form RunForm(Machine& machine, const Form& item) {
  return {.kind = Kind::kRun, .parts = {Portable(machine, item)}};
}

Form Merge(Machine& machine, const Form& a, const Form& b) {
  if (!machine.CountSteps(1) || b.kind == Kind::kUninitialized) return a;
  if (a.kind == Kind::kUninitialized) return Portable(machine, b);
  for (const Kind unusable : {Kind::kUndefined, Kind::kStale}) {
    if (a.kind == unusable || b.kind == unusable) return {unusable};
  }
  return a.kind != Kind::kChoice && AreAlike(a, b)
             ? MergeAlike(machine, a, b)
             : MergeVariants(machine, a, b);
}

bool AreAlike(const Form& a, const Form& b) {
  if (a.kind != b.kind || a.constant != b.constant ||
      a.class_name != b.class_name || a.rank != b.rank) {
    return false;
  }
  if (a.is_leaf()) return AreCompatible(a.type, b.type);
  return a.kind == Kind::kList || a.kind == Kind::kDict ||
         (a.parts.size() == b.parts.size() && a.keys == b.keys);
}

Form Portable(Machine& machine, Form form) {
  for (Expr& size : form.type.shape) {
    if (!machine.DependsOnInputSizesOnly(size)) size = Expr::Invalid();
  }
  for (Form& part : form.parts) part = Portable(machine, std::move(part));
  return form;
}

std::vector<Form> LeavesOf(const Form& form) {
  std::vector<Form> leaves;
  AddLeaves(form, leaves);
  return leaves;
}

}  // namespace ferry::torchscript
