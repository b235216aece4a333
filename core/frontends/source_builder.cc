#include "ferry/core/frontends/source_builder.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/ops/promotion.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/builder_status.h"
#include "ferry/core/passes/layout_readers.h"
#include "ferry/core/passes/layout_uses.h"

namespace ferry {

SourceBuilder::SourceBuilder(Program& program)
    : program_(program),
      typed_{.sizes = program.sizes, .rules = {.follow_sizes = true}},
      declared_sizes_(program.sizes),
      block_(&program.graph) {
  layouts_.SetInputs(program.graph);
  for (const auto& input : program.graph.params) {
    Value* typed = typed_.graph.AddParam(input->type, input->name);
    SetInferred(input.get(), IsSizeInput(program, *input)
                                 ? Arg(Expr::Symbol(input->name))
                                 : Arg(typed));
  }
}

Value* SourceBuilder::Constant(const HostTensor& tensor, std::string name) {
  Value* value = program_.graph.AppendConstant(tensor, std::move(name));
  SetInferred(value, typed_.graph.AppendConstant(tensor));
  return value;
}

SourceBuilder::InferredValue SourceBuilder::Infer(
    std::string_view op, const std::vector<Arg>& args,
    const std::vector<NamedArg>& keywords, std::vector<LayoutPtr>& layouts) {
  if (ops::FindOperator(op).rows.empty() || ops::IsInternal(op)) {
    return {.failure = absl::UnimplementedError(
                absl::StrCat("unsupported operator: ", op, Cite(location_)))};
  }
  std::vector<Arg> typed_args;
  std::vector<NamedArg> typed_keywords;
  for (const Arg& arg : args) {
    std::optional<Arg> typed = Inferred(arg);
    if (!typed) return {.failure = WhyUnknown(arg)};
    typed_args.push_back(*std::move(typed));
  }
  for (const auto& [name, arg] : keywords) {
    std::optional<Arg> typed = Inferred(arg);
    if (!typed) return {.failure = WhyUnknown(arg)};
    typed_keywords.push_back({name, *std::move(typed)});
  }
  // A builder's failure sticks, so each call has its own.
  ops::Builder builder(typed_);
  builder.set_location(location_);
  // What holds of the sizes in a region, or in an attempt, may not hold later.
  std::optional<ShapeEnv> lasting;
  if (ReadsLayout(op)) lasting.emplace(sizes()).ForgetSince(declared_sizes_);
  ResultWithLayouts given =
      ApplyWithLayouts(builder, lasting ? *lasting : sizes(),
                       {op, typed_args, typed_keywords,
                        layouts_.OfOperands({.args = args, .attrs = keywords},
                                            typed_args, typed_keywords)});
  if (lasting && !builder.ok() &&
      builder.failure()->kind == ops::Failure::Kind::kUnsupported) {
    // A backend knows more, such as the layout of what a loop carries.
    ops::Builder again(typed_);
    Arg opaque = OpaqueResult(again, {op, typed_args, typed_keywords});
    if (again.ok()) return {std::move(opaque)};
  }
  layouts = std::move(given.layouts);
  return {std::move(given.result), StatusOf(builder)};
}

std::optional<Arg> SourceBuilder::AsLiteral(const Arg& inferred) const {
  if (inferred.kind() == Arg::Kind::kInt) {
    Expr size = sizes().Simplify(inferred.expr());
    if (size.is_constant()) return size;
  } else if (inferred.kind() == Arg::Kind::kBool) {
    const Truth truth = sizes().Decide(inferred.cond());
    if (truth != Truth::kUnknown) return truth == Truth::kTrue;
  }
  return std::nullopt;
}

Arg SourceBuilder::Call(std::string_view op, std::vector<Arg> args,
                        std::vector<NamedArg> keywords,
                        std::optional<size_t> count) {
  std::vector<LayoutPtr> layouts;
  const auto [result, failure] = Infer(op, args, keywords, layouts);
  if (failure.ok() && program_.static_sizes_are_literals) {
    if (std::optional<Arg> literal = AsLiteral(result)) return *literal;
  }
  Node* node = block_->Append(op, std::move(args), {}, location_);
  node->attrs = std::move(keywords);
  const auto add_output = [&](const Arg& inferred) -> Arg {
    Value* output = node->AddOutput({});
    knowledge_[output] = {inferred, failure};
    return output;
  };
  if (failure.ok()) {
    Arg outputs = result.is_none() ? result : result.MapLeaves(add_output);
    layouts_.SetResults(*node, layouts);
    return outputs;
  }
  if (!count) return add_output({});
  return Arg(std::vector<Arg>(*count)).MapLeaves(add_output);
}

Arg SourceBuilder::Peek(std::string_view op, const std::vector<Arg>& args,
                        const std::vector<NamedArg>& keywords) {
  std::vector<LayoutPtr> layouts;
  const auto [result, failure] = Infer(op, args, keywords, layouts);
  return failure.ok() ? result : Arg();
}

std::optional<Arg> SourceBuilder::Inferred(const Arg& arg) const {
  bool known = true;
  Arg inferred = arg.MapLeaves([&](const Arg& leaf) {
    if (leaf.value() == nullptr) return leaf;
    const auto found = knowledge_.find(leaf.value());
    known &= found != knowledge_.end() && found->second.failure.ok();
    return known ? found->second.inferred : Arg();
  });
  if (!known) return std::nullopt;
  return inferred;
}

Type SourceBuilder::TypeOf(const Arg& arg) const {
  const Arg inferred = Inferred(arg).value_or(Arg());
  if (inferred.is_number()) return Type::Number(ops::NumberType(inferred));
  if (inferred.value() == nullptr) return {};
  Type type = inferred.value()->type;
  for (Expr& size : type.shape) size = sizes().Simplify(size);
  return type;
}

absl::Status SourceBuilder::WhyUnknown(const Arg& arg) const {
  absl::Status status;
  arg.ForEachLeaf([&](const Arg& leaf) {
    if (leaf.value() == nullptr) return;
    const auto found = knowledge_.find(leaf.value());
    status.Update(found != knowledge_.end()
                      ? found->second.failure
                      : absl::InternalError("a value has no inferred type"));
  });
  return status;
}

void SourceBuilder::SetType(const Value* value, Type type) {
  for (Expr& size : type.shape) {
    if (size.valid()) continue;
    size = sizes().AddSymbol({.name = "varying", .data_dependent = true});
  }
  Value* typed = typed_.graph.Append("", {}, {type})->output();
  SetInferred(value, typed);
  layouts_.Set(value, std::make_shared<Layout>(typed));
}

void SourceBuilder::SetLayout(Value* value, MemoryLayout layout) {
  layouts_.Record(
      {.args = {value, layout.shape, layout.strides, layout.offset}},
      Inferred(value).value_or(Arg()));
  recorded_[value] = std::move(layout);
}

void SourceBuilder::PinLayouts() {
  ferry::PinLayouts(
      program_, [&](const Value& value) -> std::optional<MemoryLayout> {
        // A new value may have the address of a weight that was removed.
        const auto found = recorded_.find(&value);
        if (found == recorded_.end() ||
            (value.producer != nullptr &&
             (!value.constant() ||
              value.constant()->shape() != found->second.shape ||
              value.constant()->strides() != found->second.strides)))
          return std::nullopt;
        return found->second;
      });
}

void SourceBuilder::SetLike(const Value* value, const Arg& like) {
  InferredValue same = {Inferred(like).value_or(Arg()), WhyUnknown(like)};
  knowledge_[value] = std::move(same);
}

void SourceBuilder::SetInferred(const Value* value, Arg inferred) {
  knowledge_[value] = {std::move(inferred)};
}

}  // namespace ferry
