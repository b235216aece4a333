#include "ferry/runtime/verify/size_space.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/shapes/parse.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

constexpr int64_t kMaxSteps = 2048, kTiedSteps = 8;
// For a dynamic size without an example.
constexpr int64_t kPlainSize = 4;

void AssumeIfPossible(ShapeEnv& sizes, const Condition& cond) {
  if (sizes.Decide(cond) == Truth::kUnknown) sizes.Assume(cond);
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

  std::vector<std::string> symbols;
  for (const auto& input : source.graph.params) {
    if (IsSizeInput(source, *input))
      CollectSymbols(sizes_.Simplify(Expr::Symbol(input->name)), symbols);
    for (const Expr& size : input->shape())
      CollectSymbols(sizes_.Simplify(size), symbols);
  }
  const Bindings given = Bindings::OfInputs(source, example);
  for (const std::string& name : symbols) {
    const SymbolInfo& info = *sizes_.Find(name);
    const int64_t value = given.Of(Expr::Symbol(name))
                              .value_or(info.example.value_or(kPlainSize));
    base_.values[name] =
        std::max(std::min(value, info.range.max), info.range.min);
  }
  for (const std::string& name : symbols) {
    const int64_t value = base_.values[name];
    if (!Admits(base_)) Move(base_, name, value, value + kMaxSteps);
  }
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

bool SizeSpace::Admits(const Bindings& point) const {
  return std::ranges::all_of(
             point.values,
             [&](const auto& entry) {
               return sizes_.Find(entry.first)->range.Contains(entry.second);
             }) &&
         std::ranges::none_of(sizes_.facts(), [&](const Condition& fact) {
           return point.Of(fact) == false;
         });
}

bool SizeSpace::Move(Bindings& point, const std::string& symbol, int64_t from,
                     int64_t to,
                     const std::function<bool(int64_t)>& wanted) const {
  Bindings moved = point;
  for (int64_t i = 0; i <= std::min(std::abs(to - from), kMaxSteps); ++i) {
    const int64_t value = moved.values[symbol] =
        to < from ? from - i : from + i;
    if (value < 1 || (wanted && !wanted(value))) continue;
    if (Admits(moved)) {
      point = moved;
      return true;
    }
    // A condition may tie it to another size, as that of a mask is to its
    // tokens.
    for (const auto& [other, unused] : point.values) {
      Bindings both = moved;
      if (other == symbol || i >= kTiedSteps) continue;
      both.values[other] += value - point.values[symbol];
      if (both.values[other] < 1 || !Admits(both)) continue;
      point = both;
      return true;
    }
  }
  return false;
}

std::vector<Bindings> SizeSpace::Usual() const {
  std::vector<Bindings> points = {base_};
  Bindings smallest = base_, odd = base_;
  std::set<int64_t> taken;
  for (const auto& [name, example] : base_.values) taken.insert(example);
  for (const auto& [name, example] : base_.values) {
    const int64_t least = std::max<int64_t>(sizes_.Find(name)->range.min, 1);
    Bindings alone = base_;
    Move(alone, name, least, example);
    AddOnce(alone, points);
    Move(smallest, name, least, example);

    const auto fresh = [&](int64_t value) { return !taken.contains(value); };
    const auto fresh_odd = [&](int64_t value) {
      return value % 2 == 1 && fresh(value);
    };
    const int64_t far = 2 * example + 64;
    if (Move(odd, name, example + 1, far, fresh_odd) ||
        Move(odd, name, example + 1, far, fresh) ||
        Move(odd, name, example, 1, fresh_odd)) {
      taken.insert(odd.values[name]);
    }
  }
  AddOnce(smallest, points);
  AddOnce(odd, points);
  // Sizes that are equal in the example may have to be, without saying so.
  Bindings alike = odd;
  std::map<int64_t, int64_t> moved_to;
  for (const auto& [name, example] : base_.values)
    alike.values[name] =
        moved_to.try_emplace(example, odd.values[name]).first->second;
  if (Admits(alike)) AddOnce(alike, points);
  points.erase(points.begin());
  return points;
}

std::vector<Bindings> SizeSpace::Larger() const {
  constexpr int64_t kMaxElements = 1 << 20;
  std::vector<Bindings> points;
  for (int64_t factor = 2; factor <= 1024; factor *= factor < 16 ? 2 : 8) {
    for (const auto& [name, example] : base_.values) {
      Bindings point = base_;
      const int64_t far =
          std::min(example * factor, sizes_.Find(name)->range.max);
      Move(point, name, far, example);
      int64_t elements = 0;
      for (const auto& input : pairing_.source.graph.params)
        elements += Of(Product(input->shape()), point);
      if (point != base_ && elements <= kMaxElements) AddOnce(point, points);
    }
  }
  return points;
}

std::vector<std::string> SizeSpace::Gaps() const {
  const std::vector<Bindings> points = Usual();
  std::vector<std::string> gaps;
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
      gaps.push_back(absl::StrCat(
          input.name, ":", axis, " at any size but ", Of(size, base_),
          fixed_here    ? ", at which the source fixes it"
          : fixed_there ? ", at which the export fixes it"
                        : ", since no other size nearby is declared"));
    }
  }
  return gaps;
}

}  // namespace ferry::verify
