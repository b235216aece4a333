#include "ferry/runtime/verify/size_space.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/shapes/atoms.h"
#include "ferry/shapes/parse.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

constexpr int64_t kMaxSteps = 2048;
// A higher bound only keeps an index within 32 bits.
constexpr int64_t kUnbounded = 1 << 30;
// For a dynamic size without an example.
constexpr int64_t kPlainSize = 4;

void AssumeIfPossible(ShapeEnv& sizes, const Condition& cond) {
  if (sizes.Decide(cond) == Truth::kUnknown) sizes.Assume(cond);
}

// For a condition such as batch <= 1 or past <= 0: each symbol with its bound,
// the highest first. Empty for any other.
std::vector<std::pair<std::string, int64_t>> AlternativeBounds(
    const Condition& fact) {
  std::vector<std::pair<std::string, int64_t>> bounds;
  if (fact.kind() != Condition::Kind::kOr) return bounds;
  for (const Condition& part : fact.parts()) {
    const int64_t bound = part.expr().offset();
    const Expr size = bound - part.expr();
    if (part.kind() != Condition::Kind::kNonNegative ||
        size.AsSymbol() == nullptr)
      return {};
    bounds.emplace_back(*size.AsSymbol(), bound);
  }
  std::ranges::stable_sort(bounds, std::greater(),
                           &std::pair<std::string, int64_t>::second);
  return bounds;
}

}  // namespace

SizeSpace::SizeSpace(const Pairing& pairing,
                     std::span<const HostTensor> example)
    : pairing_(pairing), sizes_(pairing.source.sizes) {
  const Program& source = pairing.source;
  for (const std::string& text : OpenGuards(source)) {
    if (const std::optional<Condition> guard = ParseCond(text))
      AssumeIfPossible(sizes_, *guard);
  }
  AdoptExport();

  const Bindings given = Bindings::OfInputs(source, example);
  const auto add = [&](const Expr& size, int axis) {
    std::vector<std::string> names;
    CollectSymbols(sizes_.Simplify(size), names);
    for (const std::string& name : names) {
      const SymbolInfo& info = *sizes_.Find(name);
      const int64_t value = given.Of(Expr::Symbol(name))
                                .value_or(info.example.value_or(kPlainSize));
      base_.values[name] =
          std::max(std::min(value, info.range.max), info.range.min);
      axes_.try_emplace(name, axis);
    }
  };
  for (const auto& input : source.graph.params) {
    if (IsSizeInput(source, *input)) add(Expr::Symbol(input->name), -1);
    for (int axis = 0; axis < input->rank(); ++axis)
      add(input->shape()[axis], axis);
  }
  Tie(EqualSizes::kNone);
  Bindings admitted = base_;
  for (const std::string& name : leaders_) {
    const int64_t value = admitted.values[name];
    Move(admitted, name, value, value + kMaxSteps);
  }
  base_ = admitted;
  Tie(EqualSizes::kNone);
}

// The export's own symbols get a mark, since their names mean nothing here.
void SizeSpace::AdoptExport() {
  const auto marked = [&](const Expr& size) {
    return Substitute(size, [&](const std::string& name) {
      const std::string own = "@" + name;
      return sizes_.Find(own) ? Expr::Symbol(own) : sizes_.AddSymbol({own});
    });
  };
  for (size_t i = 0; i < pairing_.inputs.size(); ++i) {
    const Value& input = *pairing_.source.graph.params[pairing_.inputs[i]];
    const ValueInfo& declared = pairing_.file.inputs()[i];
    if (IsSizeInput(pairing_.source, input)) {
      AssumeIfPossible(sizes_, Eq(Expr::Symbol(input.name),
                                  marked(Expr::Symbol(declared.name))));
    }
    if (!declared.dims || std::ssize(*declared.dims) != input.rank()) continue;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const auto& [fixed, name] = (*declared.dims)[axis];
      if (!fixed && name.empty()) continue;
      const Expr size =
          fixed ? *fixed : marked(ParseExpr(name).value_or(Expr::Symbol(name)));
      if (size.valid()) AssumeIfPossible(sizes_, Eq(input.shape()[axis], size));
    }
  }
  for (const auto& entry : pairing_.file.proto().metadata_props()) {
    if (entry.key() != kDeclaredSizesKey) continue;
    for (const std::string_view text : absl::StrSplit(entry.value(), ';')) {
      if (const std::optional<Condition> cond = ParseCond(text))
        AssumeIfPossible(sizes_, cond->Map(marked));
    }
  }
}

int64_t SizeSpace::Of(const Expr& size, const Bindings& point) const {
  return point.Of(sizes_.Simplify(size)).value_or(0);
}

SizeSpace::GroupKey SizeSpace::GroupOf(const std::string& symbol) const {
  return {ties_ == EqualSizes::kNone ? symbol : "", base_.values.at(symbol),
          ties_ == EqualSizes::kAll ? 0 : axes_.at(symbol)};
}

void SizeSpace::Tie(EqualSizes ties) {
  ties_ = ties;
  groups_.clear();
  leaders_.clear();
  for (const auto& [name, axis] : axes_) {
    std::vector<std::string>& group = groups_[GroupOf(name)];
    if (group.empty()) leaders_.push_back(name);
    group.push_back(name);
  }
}

// A condition may tie other sizes to one that has moved by `shift`, as that of
// a mask is to its tokens. Moves them along, and returns whether all then hold.
bool SizeSpace::Repair(Bindings& point, int64_t shift, Bindings& undo) const {
  const auto holds = [&](const Condition& fact) {
    return point.Of(fact) != false;
  };
  for (;;) {
    const auto broken = std::ranges::find_if_not(sizes_.facts(), holds);
    if (broken == sizes_.facts().end()) return true;
    const auto mends = [&](const std::string& name,
                           std::optional<int64_t> bound = std::nullopt) {
      const auto entry = point.values.find(name);
      if (entry == point.values.end() || undo.values.contains(name))
        return false;
      const int64_t old =
          std::exchange(entry->second, bound.value_or(entry->second + shift));
      if ((bound || entry->second > 0) && holds(*broken) &&
          sizes_.Find(name)->range.Contains(entry->second)) {
        undo.values[name] = old;
        return true;
      }
      entry->second = old;
      return false;
    };
    if (std::ranges::none_of(broken->Symbols(), mends) &&
        std::ranges::none_of(AlternativeBounds(*broken), [&](const auto& each) {
          return mends(each.first, each.second);
        }))
      return false;
  }
}

bool SizeSpace::Move(Bindings& point, const std::string& symbol, int64_t from,
                     int64_t to,
                     const std::function<bool(int64_t)>& wanted) const {
  const std::vector<std::string>& group = groups_.at(GroupOf(symbol));
  Range range = {std::max<int64_t>(std::min(from, to), 0), std::max(from, to)};
  for (const std::string& name : group) {
    range.min = std::max(range.min, sizes_.Find(name)->range.min);
    range.max = std::min(range.max, sizes_.Find(name)->range.max);
  }
  for (int64_t i = 0; i <= std::min(range.max - range.min, kMaxSteps); ++i) {
    const int64_t value = to < from ? range.max - i : range.min + i;
    if (wanted && !wanted(value)) continue;
    Bindings undo;
    for (const std::string& name : group)
      undo.values[name] = std::exchange(point.values[name], value);
    if (Repair(point, value - undo.values[symbol], undo)) return true;
    for (const auto& [name, old] : undo.values) point.values[name] = old;
  }
  return false;
}

std::optional<Bindings> SizeSpace::Moved(Bindings point,
                                         const std::string& symbol,
                                         int64_t from, int64_t to) const {
  if (!Move(point, symbol, from, to)) return std::nullopt;
  return point;
}

std::optional<Bindings> SizeSpace::Highest(const Bindings& point,
                                           const std::string& symbol) const {
  // A condition may admit only multiples, so each try covers this many values.
  constexpr int64_t kWindow = 64;
  int64_t low = point.values.at(symbol),
          high = std::min(sizes_.Find(symbol)->range.max, kUnbounded);
  if (high == kUnbounded && sizes_.facts().empty()) return std::nullopt;
  if (std::optional<Bindings> top =
          Moved(point, symbol, high, high - kMaxSteps))
    return high < kUnbounded ? top : std::nullopt;
  // A condition bounds it, such as past + length <= 1024.
  while (high - low > kWindow) {
    const int64_t middle = low + (high - low) / 2;
    (Moved(point, symbol, middle, middle + kWindow) ? low : high) = middle;
  }
  return Moved(point, symbol, high + kWindow, low);
}

Bindings SizeSpace::Smallest(int64_t floor) const {
  Bindings point = base_;
  for (const std::string& name : leaders_)
    Move(point, name, floor, std::max(point.values[name], floor));
  return point;
}

Bindings SizeSpace::Distinct(std::optional<int64_t> from) const {
  // With more sizes than this, values repeat rather than grow.
  constexpr size_t kMaxDistinct = 8;
  Bindings point = base_;
  std::set<int64_t> taken;
  for (const std::string& name : leaders_) {
    if (taken.size() == kMaxDistinct) taken.clear();
    const int64_t example = base_.values.at(name),
                  start = from.value_or(example + 1),
                  far = 2 * std::max(start, example) + 64;
    const auto fresh = [&](int64_t value) {
      return value != example && !taken.contains(value);
    };
    const auto fresh_odd = [&](int64_t value) {
      return value % 2 == 1 && fresh(value);
    };
    if (!Move(point, name, start, far, fresh_odd) &&
        !Move(point, name, start, far, fresh))
      Move(point, name, start, 1, fresh_odd);
    taken.insert(point.values[name]);
  }
  return point;
}

std::vector<Bindings> SizeSpace::Alternatives(const Bindings& near) const {
  std::vector<Bindings> points;
  for (const Condition& fact : sizes_.facts()) {
    const auto bounds = AlternativeBounds(fact);
    for (const auto& [chosen, limit] : bounds) {
      Bindings point = near;
      const auto move = [&](const std::string& name, int64_t value) {
        return axes_.contains(name) && Move(point, name, value, value);
      };
      if (!move(chosen, limit)) continue;
      int64_t above = 0;
      for (const auto& [name, bound] : bounds) {
        if (name != chosen) move(name, bound + (above += 2));
      }
      points.push_back(point);
    }
  }
  return points;
}

std::string SizeSpace::Label(const Bindings& point,
                             const std::string& first) const {
  constexpr size_t kMaxShown = 6;
  if (point.values.size() <= kMaxShown) return point.ToString();
  std::vector<std::string> parts;
  for (const auto& [name, value] : point.values) {
    parts.insert(name == first ? parts.begin() : parts.end(),
                 absl::StrCat(name, "=", value));
  }
  return Abridged(parts);
}

std::vector<std::string> SizeSpace::Gaps(
    std::span<const Bindings> points) const {
  std::map<std::string_view, std::vector<std::string>> by_reason;
  for (size_t i = 0; i < pairing_.inputs.size(); ++i) {
    const Value& input = *pairing_.source.graph.params[pairing_.inputs[i]];
    const auto& dims = pairing_.file.inputs()[i].dims;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Expr& size = input.shape()[axis];
      const bool fixed_here =
                     pairing_.source.sizes.Simplify(size).is_constant(),
                 fixed_there =
                     dims && axis < std::ssize(*dims) && (*dims)[axis].size;
      if ((fixed_here && fixed_there) ||
          std::ranges::any_of(points, [&](const Bindings& point) {
            return Of(size, point) != Of(size, base_);
          })) {
        continue;
      }
      by_reason[fixed_here    ? ", at which the source fixes it"
                : fixed_there ? ", at which the export fixes it"
                              : ", since no other size nearby is declared"]
          .push_back(absl::StrCat(input.name, ":", axis, " at any size but ",
                                  Of(size, base_)));
    }
  }
  std::vector<std::string> gaps;
  gaps.reserve(by_reason.size());
  for (const auto& [reason, axes] : by_reason)
    gaps.push_back(absl::StrCat(Abridged(axes), reason));
  return gaps;
}

}  // namespace ferry::verify
