#include "ferry/core/ir/parser.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/scanner.h"

namespace ferry {
namespace {

constexpr size_t kMaxRank = 64;

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(WithoutByteOrderMark(text)) {}

  absl::StatusOr<Program> Parse() && {
    while (in_.Accept("size")) ReadSymbol();
    while (in_.Accept("assume")) ReadAssumption();
    while (in_.Accept("guard"))
      program_.guards.push_back(Read<Condition>("condition"));
    const bool has_inputs = in_.Accept("takes");
    if (has_inputs) program_.inputs = ReadTree();
    const bool has_outputs = in_.Accept("gives");
    if (has_outputs) program_.outputs = ReadTree();
    in_.Expect("graph");
    program_.graph = ReadBlock(0);
    if (!in_.AtEnd()) in_.Fail("text follows the graph");
    for (const Condition& guard : program_.guards) CheckDeclared(guard);
    if (!in_.ok()) return absl::InvalidArgumentError(in_.error());

    for (const auto& param : program_.graph.params) {
      if (!has_inputs) program_.inputs.children.push_back({.key = param->name});
    }
    if (const size_t n = program_.graph.results.size();
        !has_outputs && n != 1) {
      program_.outputs = {Tree::Kind::kSequence, "", std::vector<Tree>(n)};
    }
    return std::move(program_);
  }

 private:
  template <typename T>
  T Read(std::string_view what) {
    const Formula formula = in_.ReadFormula();
    if (const T* value = std::get_if<T>(&formula)) return *value;
    in_.Fail(absl::StrCat("expected a ", what));
    return T();
  }

  void ReadSymbol() {
    SymbolInfo info{.name = in_.Name(), .user_named = true};
    if (in_.Accept("=")) info.example = in_.Integer();
    if (in_.Accept("min"))
      info.range.min = std::max(in_.Integer(), -Range::kInfinity);
    if (in_.Accept("max")) info.range.max = in_.Integer();
    info.data_dependent = in_.Accept("from");
    if (info.data_dependent) in_.Expect("data");
    if (program_.sizes.Find(info.name) || info.range.min > info.range.max) {
      in_.Fail(absl::StrCat(info.name, " is declared twice, or has no values"));
    }
    if (info.example.value_or(0) < 0 && info.range.min >= 0)
      in_.Fail("a size is negative");
    if (in_.ok()) program_.sizes.AddSymbol(info);
  }

  void ReadAssumption() {
    const auto fact = Read<Condition>("condition");
    CheckDeclared(fact);
    if (in_.ok() && program_.sizes.Decide(fact) == Truth::kFalse)
      in_.Fail(absl::StrCat("the assumption ", fact, " cannot hold"));
    if (in_.ok()) program_.sizes.Assume(fact);
  }

  void CheckDeclared(const Condition& cond) {
    for (const std::string& name : cond.Symbols()) {
      if (program_.sizes.Find(name) == nullptr)
        in_.Fail(absl::StrCat("the size ", name, " is not declared"));
    }
  }

  Tree ReadTree() {
    Tree tree;
    if (in_.Accept("None")) {
      tree.kind = Tree::Kind::kAbsent;
    } else if (in_.Accept("(")) {
      tree.kind = Tree::Kind::kSequence;
      in_.List(")", [&] { tree.children.push_back(ReadTree()); });
    } else if (in_.Accept("{")) {
      tree.kind = Tree::Kind::kDict;
      in_.List("}", [&] {
        const std::string key = in_.Name();
        in_.Expect(":");
        tree.children.emplace_back(ReadTree()).key = key;
      });
    } else {
      in_.Expect("_");
    }
    return tree;
  }

  Block ReadBlock(int depth) {
    if (depth > Scanner::kMaxNesting) in_.Fail("regions nest too deeply");
    Block block;
    in_.Expect("(");
    in_.List(")", [&] { block.params.push_back(ReadDefinition()); });
    Define(block.params);
    in_.Expect("{");
    while (in_.ok() && !in_.Accept("return")) ReadNode(block, depth);
    in_.List("}", [&] { block.results.push_back(ReadUse()); });
    for (const auto& param : block.params) values_.erase(param->name);
    for (const auto& node : block.nodes) {
      for (const auto& output : node->outputs) values_.erase(output->name);
    }
    return block;
  }

  void ReadNode(Block& block, int depth) {
    Node& node = *block.Append("", {}, {});
    if (in_.Peek("%")) {
      in_.List("=", [&] {
        node.outputs.emplace_back(ReadDefinition())->producer = &node;
      });
    }
    std::string op = in_.Name();
    while (in_.Accept("::")) op += "::" + in_.Name();
    node.op = op;
    in_.Expect("(");
    in_.List(")", [&] {
      if (std::optional<std::string> keyword = in_.AcceptKeyword()) {
        node.attrs.push_back({*std::move(keyword), ReadArg()});
      } else {
        node.args.push_back(ReadArg());
      }
    });
    if (in_.Accept("loc")) node.location = ReadLocation();
    while (in_.Accept("region")) node.regions.push_back(ReadBlock(depth + 1));
    if (node.Is(kConstantOp) && node.arg(0).tensor() != nullptr &&
        node.outputs.size() == 1 && !node.output()->type.known()) {
      node.output()->type = Type::Of(*node.arg(0).tensor());
    }
    Define(node.outputs);
  }

  LocationPtr ReadLocation() {
    Location location;
    in_.Expect("(");
    in_.List(")", [&] {
      const std::optional<std::string> key = in_.AcceptKeyword();
      if (key == "module") {
        location.module = in_.String();
      } else if (key == "code") {
        location.code = in_.String();
      } else if (key) {
        in_.Fail(absl::StrCat("a location has no ", *key));
      } else {
        location.file = in_.String();
        in_.Expect(":");
        location.line = static_cast<int>(in_.Integer());
      }
    });
    return std::make_shared<const Location>(std::move(location));
  }

  std::unique_ptr<Value> ReadDefinition() {
    auto value = std::make_unique<Value>();
    in_.Expect("%");
    value->name = in_.Name();
    if (in_.Accept(":")) value->type = ReadType();
    return value;
  }

  void Define(const std::vector<std::unique_ptr<Value>>& values) {
    for (const auto& value : values) {
      if (!values_.emplace(value->name, value.get()).second) {
        in_.Fail(absl::StrCat("%", value->name, " is defined twice"));
      }
    }
  }

  Value* ReadUse() {
    in_.Expect("%");
    const std::string name = in_.Name();
    const auto found = values_.find(name);
    if (found != values_.end()) return found->second;
    in_.Fail(absl::StrCat("%", name, " is not defined"));
    return nullptr;
  }

  Type ReadType() {
    if (in_.Accept("int")) return Type::Number(DType::kI64);
    if (in_.Accept("float")) return Type::Number(DType::kF64);
    if (in_.Accept("flag")) return Type::Number(DType::kBool);
    const std::string name = in_.Name();
    const std::optional<DType> dtype = DTypeFromName(name);
    if (!dtype) in_.Fail(absl::StrCat("'", name, "' is not a type"));
    in_.Expect("[");
    return {dtype.value_or(DType::kUnknown), ReadShape()};
  }

  Shape ReadShape() {
    Shape shape;
    in_.List("]", [&] {
      const Expr& size = shape.emplace_back(Read<Expr>("size"));
      if (size.is_constant() && size.offset() < 0)
        in_.Fail("a size is negative");
      if (shape.size() > kMaxRank)
        in_.Fail(absl::StrCat("a shape has more than ", kMaxRank, " axes"));
      const std::string* name = size.AsSymbol();
      if (name == nullptr) return;
      SymbolInfo info{.name = *name, .user_named = true};
      if (in_.Accept("=")) info.example = in_.Integer();
      if (info.example.value_or(0) < 0) in_.Fail("a size is negative");
      if (program_.sizes.Find(*name) == nullptr) program_.sizes.AddSymbol(info);
    });
    return shape;
  }

  Arg ReadArg() {
    if (in_.Peek("%")) return ReadUse();
    if (in_.Peek("\"")) return in_.String();
    if (in_.Accept("None")) return {};
    if (in_.Accept("[")) {
      std::vector<Arg> items;
      in_.List("]", [&] { items.push_back(ReadArg()); });
      return items;
    }
    if (const std::optional<DType> dtype = DTypeFromName(in_.PeekWord())) {
      in_.Name();
      return in_.Accept("[") ? ReadTensor(*dtype) : Arg(*dtype);
    }
    if (const std::optional<double> real = in_.AcceptReal()) return *real;
    return std::visit([](const auto& each) { return Arg(each); },
                      in_.ReadFormula());
  }

  Arg ReadTensor(DType dtype) {
    const std::optional<Dims> shape = StaticDims(ReadShape());
    std::vector<double> reals;
    std::vector<int64_t> ints;
    in_.Expect("{");
    if (in_.Peek("...")) in_.Fail("this constant was printed without its data");
    in_.List("}", [&] {
      if (!IsFloat(dtype)) return ints.push_back(in_.Integer());
      const std::optional<double> real = in_.AcceptReal();
      reals.push_back(real ? *real : static_cast<double>(in_.Integer()));
    });
    if (!shape || !IsArithmetic(dtype) ||
        CountElements(*shape) != std::ssize(reals) + std::ssize(ints)) {
      in_.Fail(
          "a constant needs a static shape, and a number for each element");
      return {};
    }
    return IsFloat(dtype) ? HostTensor::FromDoubles(dtype, *shape, reals)
                          : HostTensor::FromInts(dtype, *shape, ints);
  }

  Scanner in_;
  Program program_;
  absl::flat_hash_map<std::string, Value*> values_;
};

}  // namespace

bool LooksLikeProgram(std::string_view content) {
  const std::string_view word =
      Scanner(WithoutByteOrderMark(content)).PeekWord();
  return word == "size" || word == "takes" || word == "gives" ||
         word == "graph";
}

absl::StatusOr<Program> ParseProgram(std::string_view text) {
  return Parser(text).Parse();
}

}  // namespace ferry
