#include "ferry/core/passes/layout_follower.h"

#include <algorithm>
#include <optional>
#include <string>

#include "ferry/core/passes/functionalize.h"
#include "ferry/core/passes/layout_readers.h"
#include "ferry/core/passes/view_strides.h"

namespace ferry {

LayoutFollower::LayoutFollower(const Block& source, ops::Builder& builder)
    : builder_(builder),
      top_(&builder.block()),
      declared_sizes_(builder.sizes()),
      uses_(source) {
  layouts_.SetInputs(source);
}

void LayoutFollower::Forget(const Node& node) {
  for (const auto& output : node.outputs) layouts_.Set(output.get(), nullptr);
}

void LayoutFollower::Record(const Node& node, std::span<const Arg> args) {
  if (!args.empty()) layouts_.Record(node, args[0]);
}

Arg LayoutFollower::Apply(const Node& node, std::span<const Arg> args,
                          std::span<const NamedArg> keywords) {
  if (!uses_.Follows(node)) return builder_.Apply(node.op, args, keywords);
  std::optional<ShapeEnv> outside;
  if (&builder_.block() != top_) outside = SizesOutsideRegions();
  const ShapeEnv& sizes = outside ? *outside : builder_.sizes();
  const size_t first = builder_.block().nodes.size();
  const auto [result, layouts] = ApplyWithLayouts(
      builder_, sizes,
      {node.op, args, keywords, layouts_.OfOperands(node, args, keywords)});
  layouts_.SetResults(node, layouts);
  if (!uses_.MustDecide(node) || layouts.empty() || !layouts[0]) return result;
  for (const auto& made : std::span(builder_.block().nodes).subspan(first)) {
    if (!MayCopy(*made)) continue;
    if (const auto is_view = WhereIsView(sizes, *layouts[0])) {
      made->attrs = {
          {std::string(kIsViewAttribute), builder_.sizes().Simplify(*is_view)}};
    }
  }
  return result;
}

// What a loop carries keeps its memory format, until the body shows
// otherwise.
std::vector<Arg> LayoutFollower::Loop(const Node& node,
                                      const std::vector<Arg>& args,
                                      const ops::RegionBody& body) {
  const Block& region = node.regions[0];
  std::vector<std::optional<bool>> formats;
  for (size_t i = 2; i < args.size(); ++i)
    formats.push_back(FormatOf(node.input(i), args[i]));
  const Dims lists = node.attr("lists").ints();
  const size_t first = builder_.block().nodes.size();
  for (bool holds = true;; holds = true) {
    std::vector<Arg> results = ops::Loop(
        builder_, args[0], args[1], {args.begin() + 2, args.end()},
        [&](const std::vector<Arg>& params) {
          const size_t count = std::min(params.size(), region.params.size());
          for (size_t i = 1; i < count; ++i) {
            layouts_.Set(region.params[i].get(),
                         LayoutInFormat(params[i], formats[i - 1]));
          }
          std::vector<Arg> given = body(params);
          for (size_t i = 1; i < std::min(count, given.size()); ++i) {
            std::optional<bool>& format = formats[i - 1];
            if (!format || format == FormatOf(region.results[i], given[i]))
              continue;
            format.reset();
            holds = false;
          }
          return given;
        },
        lists);
    if (!builder_.ok()) return results;
    if (holds) {
      for (size_t i = 0; i < formats.size() && i < node.outputs.size(); ++i)
        layouts_.Set(node.output(i), LayoutInFormat(results[i], formats[i]));
      return results;
    }
    builder_.block().nodes.resize(first);
  }
}

std::optional<bool> LayoutFollower::FormatOf(const Value* value,
                                             const Arg& meaning) {
  if (!uses_.Needs(value) || meaning.value() == nullptr) return std::nullopt;
  return FixedFormat(SizesOutsideRegions(), *layouts_.Of(value, meaning));
}

// A layout that is computed in a region is also used after it.
ShapeEnv LayoutFollower::SizesOutsideRegions() const {
  ShapeEnv sizes = builder_.sizes();
  if (&builder_.block() != top_) sizes.ForgetSince(declared_sizes_);
  return sizes;
}

void LayoutFollower::AfterIf(const Node& node, const Arg& condition,
                             std::span<const Arg> results,
                             absl::FunctionRef<Arg(const Value*)> meaning_of) {
  if (!uses_.Follows(node)) return;
  const bool on_sizes =
      condition.is_number() && condition.kind() != Arg::Kind::kFloat;
  for (size_t i = 0; i < results.size() && builder_.ok(); ++i) {
    if (i >= node.outputs.size() || results[i].value() == nullptr ||
        results[i].value()->type.number)
      continue;
    const Value *first = node.regions[0].results[i],
                *second = node.regions[1].results[i];
    // A branch that is certain has been built in place of the If.
    const Value* taken = !on_sizes                           ? nullptr
                         : builder_.Knows(condition.cond())  ? first
                         : builder_.Knows(!condition.cond()) ? second
                                                             : nullptr;
    if (taken != nullptr) {
      if (meaning_of(taken) == results[i])
        layouts_.Set(node.output(i), layouts_.Of(taken, results[i]));
      continue;
    }
    const std::optional<bool> format = FormatOf(first, meaning_of(first));
    if (format == FormatOf(second, meaning_of(second)))
      layouts_.Set(node.output(i), LayoutInFormat(results[i], format));
  }
}

}  // namespace ferry
