#include "ferry/core/frontends/torchscript/sparse.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/sparse_calls.h"

namespace ferry::torchscript {
namespace {

// By their codes. The first is that of dense tensors.
constexpr std::string_view kLayoutNames[] = {"", "coo", "csr", "mkldnn", "csc"};

Arg LayoutOfCode(const Arg& code) {
  const int64_t index = code.AsInt().value_or(0);
  if (index == 0) return {};
  return index > 0 && index < std::ssize(kLayoutNames) ? kLayoutNames[index]
                                                       : "blocks";
}

Datum DatumOf(Machine& machine, const Arg& arg) {
  if (arg.value() != nullptr) {
    return machine.builder().TypeOf(arg).number ? Datum::Number(arg)
                                                : Datum::Tensor(arg);
  }
  if (!arg.is_list()) return Datum::Literal(arg);
  std::vector<Datum> items;
  for (const Arg& item : arg.items()) items.push_back(DatumOf(machine, item));
  return machine.New(Datum::Kind::kList, std::move(items));
}

class MachineEmitter : public SparseEmitter {
 public:
  explicit MachineEmitter(Machine& machine) : machine_(machine) {}

  Arg Emit(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords, size_t count) override {
    Arguments call;
    for (const Arg& arg : args)
      call.positional.push_back(DatumOf(machine_, arg));
    for (const auto& [name, arg] : keywords)
      call.keywords.emplace_back(name, DatumOf(machine_, arg));
    if (count > 1) call.unpacked = count;
    const Arg result =
        machine_.ToArg(CallOperator(machine_, std::string(op), call));
    // A node for a sparse tensor goes, and its error would go with it.
    if (IsSparse(result))
      machine_.Update(machine_.builder().WhyUnknown(result));
    return result;
  }
  std::optional<int> RankOf(const Arg& tensor) override {
    return machine_.TypeOf(DatumOf(machine_, tensor)).rank();
  }
  void Refuse(std::string_view problem) override {
    machine_.Update(absl::UnimplementedError(
        absl::StrCat(problem, Cite(machine_.builder().location()))));
  }

 private:
  Machine& machine_;
};

bool IsSparseDatum(const Datum& datum) {
  return datum.is_tensor() && IsSparse(datum.arg);
}

// What the code may ask of a sparse tensor without calling an operator on it.
std::optional<Datum> PropertyOfSparse(Machine& machine, std::string_view name,
                                      const Arguments& args) {
  const Arg& x = args[0].arg;
  const std::string_view layout = SparseLayoutOf(x);
  if (name == "is_sparse") return Datum::Number(layout == "coo");
  if (name == "is_sparse_csr") return Datum::Number(layout == "csr");
  if (name == "layout")
    return Datum::Number(std::ranges::find(kLayoutNames, layout) -
                         kLayoutNames);
  if (name == "shape" || (name == "size" && args.size() == 1))
    return DatumOf(machine, SparseSizesOf(x));
  if (name == "data") return args[0];
  return std::nullopt;
}

}  // namespace

// The arguments are the layout, the size, requires_grad, the indices in one or
// two tensors, the values, and hooks.
Datum LoadSparseTensor(Machine& machine, const PickleValue& record,
                       const std::string& path) {
  using Saved = PickleValue::Kind;
  const auto malformed = [&] {
    return machine.Fail(
        absl::StrCat("the sparse tensor ", path, " is malformed"));
  };
  const std::vector<PickleValue*>& items =
      record.items.size() == 1 ? record.items[0]->items : record.items;
  if (items.size() < 2) return malformed();
  const Arg layout = LayoutOfCode(items[0]->integer);
  const bool coo = layout.text() == "coo";
  const std::vector<std::string_view> parts =
      coo ? std::vector<std::string_view>{".indices", ".values"}
          : std::vector<std::string_view>{".starts", ".indices", ".values"};
  std::vector<Arg> args, size;
  for (const std::string_view part : parts) {
    const size_t at = 3 + args.size();
    if (at >= items.size() || items[at]->kind != Saved::kTensor)
      return malformed();
    args.emplace_back(machine.recorder().Constant(items[at]->tensor,
                                                  absl::StrCat(path, part)));
  }
  for (const PickleValue* length : items[1]->items) {
    if (length->kind != Saved::kInt) return malformed();
    size.emplace_back(length->integer);
  }
  args.emplace_back(size);
  MachineEmitter emitter(machine);
  return DatumOf(machine, CallOnSparse(emitter,
                                       coo ? "aten::sparse_coo_tensor"
                                           : "aten::sparse_compressed_tensor",
                                       args, {{{"layout", layout}}}));
}

std::optional<Datum> CallOnSparseTensors(Machine& machine,
                                         const std::string& op,
                                         const Arguments& args) {
  if (!MakesSparse(op) && std::ranges::none_of(args.positional, IsSparseDatum))
    return std::nullopt;
  const std::string_view name = std::string_view(op).substr(op.find("::") + 2);
  if (IsSparseDatum(args[0])) {
    if (auto property = PropertyOfSparse(machine, name, args)) return property;
  }
  // These treat it as any tensor, or only hold it.
  if (IsOneOf(name, {"__is__", "__isnot__", "_set_item", "_unwrap_optional",
                     "append", "device", "dim", "dtype", "insert", "is_cuda",
                     "is_floating_point", "is_nested", "print",
                     "unchecked_unwrap_optional"})) {
    return std::nullopt;
  }
  std::vector<Arg> positional;
  std::vector<NamedArg> keywords;
  positional.reserve(args.size());
  for (const Datum& arg : args.positional)
    positional.push_back(machine.ToArg(arg));
  for (const auto& [keyword, datum] : args.keywords) {
    const Arg arg = machine.ToArg(datum);
    keywords.push_back(
        {keyword, keyword == "layout" ? LayoutOfCode(arg) : arg});
  }
  MachineEmitter emitter(machine);
  return DatumOf(machine, CallOnSparse(emitter, op, positional, keywords));
}

}  // namespace ferry::torchscript
