#include "ferry/core/ir/printer.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/ir/scanner.h"
#include "ferry/core/ir/unique_names.h"

namespace ferry {
namespace {

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string Name(std::string_view name) {
  const bool bare = !name.empty() && std::ranges::all_of(name, IsWordCharacter);
  return bare ? std::string(name) : Quoted(name);
}

// The shortest text that reads back as the same number, and as no integer.
template <typename Real>
std::string RealText(Real value) {
  if (std::isnan(value)) return "nan";
  char buffer[32];
  const std::string text(buffer, std::to_chars(buffer, buffer + 32, value).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

template <typename Items, typename Format>
std::string Commas(const Items& items, const Format& format) {
  return absl::StrJoin(items, ", ", [&](std::string* out, const auto& item) {
    *out += format(item);
  });
}

std::string TreeText(const Tree& tree) {
  if (tree.kind == Tree::Kind::kLeaf) return "_";
  if (tree.kind == Tree::Kind::kAbsent) return "None";
  if (tree.kind == Tree::Kind::kSequence) {
    return absl::StrCat("(", Commas(tree.children, TreeText), ")");
  }
  const auto entry = [](const Tree& child) {
    return absl::StrCat(Name(child.key), ": ", TreeText(child));
  };
  return absl::StrCat("{", Commas(tree.children, entry), "}");
}

std::string SymbolText(const SymbolInfo& symbol) {
  std::string text = absl::StrCat("size ", symbol.name);
  if (symbol.example) absl::StrAppend(&text, " = ", *symbol.example);
  if (symbol.range.min != 0) absl::StrAppend(&text, " min ", symbol.range.min);
  if (symbol.range.max < Range::kInfinity) {
    absl::StrAppend(&text, " max ", symbol.range.max);
  }
  return text + (symbol.data_dependent ? " from data\n" : "\n");
}

class Printer {
 public:
  explicit Printer(const PrintOptions& options) : options_(options) {}

  std::string BlockText(const Block& block, const std::string& indent) {
    std::string text = absl::StrCat("(", Definitions(block.params), ") {\n");
    for (const auto& node : block.nodes) {
      absl::StrAppend(&text, indent, "  ", NodeText(*node, indent + "  "),
                      "\n");
    }
    const auto use = [&](const Value* value) { return names_[value]; };
    absl::StrAppend(&text, indent, "  return", block.results.empty() ? "" : " ",
                    Commas(block.results, use), "\n", indent, "}");
    return text;
  }

 private:
  std::string NodeText(const Node& node, const std::string& indent) {
    std::string text = Definitions(node.outputs);
    std::vector<std::string> args;
    args.reserve(node.args.size() + node.attrs.size());
    for (const Arg& arg : node.args) args.push_back(ArgText(arg));
    for (const auto& [name, arg] : node.attrs) {
      args.push_back(absl::StrCat(Name(name), "=", ArgText(arg)));
    }
    const bool bare = std::ranges::all_of(
        node.op, [](char c) { return c == ':' || IsWordCharacter(c); });
    absl::StrAppend(&text, text.empty() ? "" : " = ",
                    bare ? std::string(node.op) : Quoted(node.op), "(",
                    absl::StrJoin(args, ", "), ")");
    if (options_.locations && node.location) {
      const Location& at = *node.location;
      absl::StrAppend(&text, " loc(", Quoted(at.file), ":", at.line);
      if (!at.module.empty())
        absl::StrAppend(&text, ", module=", Quoted(at.module));
      if (!at.code.empty()) absl::StrAppend(&text, ", code=", Quoted(at.code));
      text += ")";
    }
    for (const Block& region : node.regions) {
      absl::StrAppend(&text, " region", BlockText(region, indent));
    }
    return text;
  }

  std::string Definitions(const std::vector<std::unique_ptr<Value>>& values) {
    return Commas(values, [&](const std::unique_ptr<Value>& value) {
      const std::string name =
          "%" + Name(unique_.Take(value->name.empty() ? "v" : value->name));
      names_[value.get()] = name;
      return value->type.known() ? name + ": " + value->type.ToString() : name;
    });
  }

  std::string ArgText(const Arg& arg) {
    switch (arg.kind()) {
      case Arg::Kind::kNone:
        return "None";
      case Arg::Kind::kValue:
        return names_[arg.value()];
      case Arg::Kind::kInt:
        return arg.expr().ToString();
      case Arg::Kind::kBool:
        return arg.cond().ToString();
      case Arg::Kind::kFloat:
        return RealText(arg.AsDouble().value_or(0));
      case Arg::Kind::kString:
        return Quoted(arg.text());
      case Arg::Kind::kDType:
        return std::string(NameOf(arg.dtype()));
      case Arg::Kind::kTensor:
        return absl::StrCat(Type::Of(*arg.tensor()).ToString(), "{",
                            Elements(*arg.tensor()), "}");
      case Arg::Kind::kList:
        break;
    }
    const auto item = [&](const Arg& each) { return ArgText(each); };
    return absl::StrCat("[", Commas(arg.items(), item), "]");
  }

  std::string Elements(const HostTensor& tensor) const {
    const DType dtype = tensor.dtype();
    if (tensor.numel() > options_.max_elements || !IsArithmetic(dtype)) {
      return "...";
    }
    if (!IsFloat(dtype)) return absl::StrJoin(tensor.ToInts(), ", ");
    return Commas(tensor.ToDoubles(), [&](double value) {
      return dtype == DType::kF64 ? RealText(value)
                                  : RealText(static_cast<float>(value));
    });
  }

  const PrintOptions& options_;
  UniqueNames unique_;
  absl::flat_hash_map<const Value*, std::string> names_;
};

}  // namespace

std::string Print(const Program& program, const PrintOptions& options) {
  std::string text;
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    text += SymbolText(symbol);
  }
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    if (!symbol.replacement) continue;
    absl::StrAppend(&text, "assume ", symbol.name, " == ", *symbol.replacement,
                    "\n");
  }
  for (const Condition& fact : program.sizes.facts()) {
    absl::StrAppend(&text, "assume ", fact, "\n");
  }
  for (const Condition& guard : program.guards) {
    absl::StrAppend(&text, "guard ", guard, "\n");
  }
  absl::StrAppend(&text, "takes ", TreeText(program.inputs), "\ngives ",
                  TreeText(program.outputs), "\ngraph",
                  Printer(options).BlockText(program.graph, ""), "\n");
  return text;
}

}  // namespace ferry
