#include "ferry/core/ops/aten/einsum.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ferry/core/ops/builder.h"

namespace ferry::ops {
namespace {

// A tensor with a label for each axis. The axes that an ellipsis covers get the
// labels 1, 2, ... from the right, so that they line up as broadcasting needs.
struct Labelled {
  int64_t AxisOf(char label) const { return labels.find(label); }
  Shape SizesOf(const std::string& some) const {
    Shape sizes;
    for (const char label : some) sizes.push_back(tensor.size(AxisOf(label)));
    return sizes;
  }
  Val Ordered(const std::string& order) const {
    Dims axes;
    for (const char label : order) axes.push_back(AxisOf(label));
    return tensor.Permute(axes);
  }

  Val tensor;
  std::string labels;
};

bool Has(const std::string& labels, char label) {
  return labels.find(label) != std::string::npos;
}

// The labels that `other` has too, or those that it lacks.
std::string FilterLabels(std::string labels, const std::string& other,
                         bool shared) {
  std::erase_if(labels,
                [&](char label) { return Has(other, label) != shared; });
  return labels;
}

std::string ExpandEllipsis(Builder& b, std::string labels, int64_t covered) {
  const size_t dots = labels.find("...");
  if (dots != std::string::npos) labels.erase(dots, 3);
  b.Check(std::ranges::all_of(labels, absl::ascii_isalpha),
          "a subscript is not a letter");
  for (int64_t i = 1; dots != std::string::npos && i <= covered; ++i) {
    labels.insert(dots, 1, static_cast<char>(i));
  }
  return labels;
}

void TakeDiagonals(Labelled& x) {
  for (size_t i = 0; i < x.labels.size();) {
    const char label = x.labels[i];
    const size_t again = x.labels.find(label, i + 1);
    if (again == std::string::npos) {
      ++i;
      continue;
    }
    x.tensor = x.tensor.Call("diagonal", {0, i, again});
    x.labels.erase(again, 1).erase(i, 1).push_back(label);
  }
}

Labelled SumAllBut(const Labelled& x, const std::string& needed) {
  Dims axes;
  for (const char label : FilterLabels(x.labels, needed, false))
    axes.push_back(x.AxisOf(label));
  return {x.tensor.Sum(axes), FilterLabels(x.labels, needed, true)};
}

Labelled ContractPair(Labelled a, Labelled b, const std::string& needed) {
  a = SumAllBut(a, needed + b.labels);
  b = SumAllBut(b, needed + a.labels);
  const std::string shared = FilterLabels(a.labels, b.labels, true);
  const std::string batch = FilterLabels(shared, needed, true),
                    inner = FilterLabels(shared, needed, false);
  const std::string rows = FilterLabels(a.labels, shared, false);
  const std::string columns = FilterLabels(b.labels, shared, false);
  const Shape summed =
      a.tensor.builder().Broadcast(a.SizesOf(inner), b.SizesOf(inner));
  const Val left = a.Ordered(batch + rows + inner)
                       .Expand(Joined(a.SizesOf(batch + rows), summed))
                       .View(Joined(a.SizesOf(batch), {Product(a.SizesOf(rows)),
                                                       Product(summed)}));
  const Val right =
      b.Ordered(batch + inner + columns)
          .Expand(Joined(Joined(b.SizesOf(batch), summed), b.SizesOf(columns)))
          .View(Joined(b.SizesOf(batch),
                       {Product(summed), Product(b.SizesOf(columns))}));
  const Val product = inner.empty() ? left * right : MatMul(left, right);
  const Shape shape = Joined(SubShape(product.shape(), 0, std::ssize(batch)),
                             Joined(a.SizesOf(rows), b.SizesOf(columns)));
  return {product.View(shape), batch + rows + columns};
}

}  // namespace

Val Einsum(std::string_view equation, const std::vector<Val>& operands) {
  Builder& b = operands[0].builder();
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(equation, {{" ", ""}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != operands.size() || sides.size() > 2) {
    return b.Fail("the equation does not fit the operands");
  }
  std::vector<Labelled> inputs;
  std::string all;
  int64_t widest = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t covered = operands[i].rank() + 3 - std::ssize(terms[i]);
    if (Has(terms[i], '.')) widest = std::max(widest, covered);
    Labelled x = {operands[i], ExpandEllipsis(b, terms[i], covered)};
    if (std::ssize(x.labels) != x.tensor.rank())
      return b.Fail("each axis needs a subscript");
    all += x.labels;
    TakeDiagonals(x);
    inputs.push_back(x);
  }
  std::string output = sides.size() == 2 ? sides[1] : "...";
  for (char label = 'A'; sides.size() == 1 && label <= 'z'; ++label) {
    if (std::ranges::count(all, label) == 1) output += label;
  }
  output = ExpandEllipsis(b, output, widest);
  if (!FilterLabels(output, all, false).empty())
    return b.Fail("an output subscript is new");

  Labelled result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < inputs.size(); ++later)
      needed += inputs[later].labels;
    result = ContractPair(result, inputs[i], needed);
  }
  return SumAllBut(result, output).Ordered(output);
}

}  // namespace ferry::ops
