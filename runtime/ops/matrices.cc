#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

Values RunMatMul(Call& c) {
  return {Cast(
      c, NumpyMatMul(c, c.input(0), c.input(1), {.epilogue = c.epilogue()}),
      c.input(0).dtype)};
}

Values RunGemm(Call& c) {
  const Tensor &a = c.input(0), &b = c.input(1);
  if (a.rank() != 2 || b.rank() != 2)
    return c.Fail(a, " and ", b, " must be matrices");
  const double alpha = c.FloatAttribute("alpha"),
               beta = c.FloatAttribute("beta");
  const Tensor bias = c.input(2).present() && beta != 0
                          ? Affine(c, Widen(c, c.input(2)), beta)
                          : Tensor();
  Tensor out = MatMul(c, a, b,
                      {.transpose_a = c.Flag("transA"),
                       .transpose_b = c.Flag("transB"),
                       .bias = alpha == 1 ? bias : Tensor(),
                       .epilogue = alpha == 1 ? c.epilogue() : nullptr});
  out = Affine(c, out, alpha);
  if (alpha != 1 && bias.present())
    out = Add(c, out, Expand(c, bias, out.shape));
  return {Cast(c, out, a.dtype)};
}

// An operand of Einsum, with a label for each axis. A letter is its own label,
// and the axes of an ellipsis count back from -1.
struct Labelled {
  bool Has(int64_t label) const {
    return std::ranges::count(labels, label) > 0;
  }

  Tensor tensor;
  Dims labels;
};

// `spread` is how many axes an ellipsis stands for.
Dims ParseTerm(Compute& c, std::string_view term, int64_t spread) {
  Dims labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i, 3) == "...") {
      labels = Joined(labels, AxisRange(-spread, 0));
      i += 2;
    } else if (std::isalpha(static_cast<uint8_t>(term[i])) != 0 &&
               labels.size() <= kMaxTensorRank) {
      labels.push_back(term[i]);
    } else {
      return c.Fail("cannot read the term '", term, "'");
    }
  }
  return labels;
}

// Puts the axes in the order of `labels`. A label that the operand repeats
// takes the diagonal, and one that it lacks gets size 1.
Tensor Arrange(Compute& c, const Labelled& x, const Dims& labels) {
  const Dims dense = DenseStrides(x.tensor.shape);
  Dims shape(labels.size(), 1), strides(labels.size(), 0);
  for (int axis = 0; axis < x.tensor.rank(); ++axis) {
    const size_t at =
        std::ranges::find(labels, x.labels[axis]) - labels.begin();
    if (at == labels.size()) continue;  // It has been summed over.
    if (strides[at] != 0 && shape[at] != x.tensor.dim(axis))
      return c.Fail("a diagonal of ", x.tensor, " is not square");
    shape[at] = x.tensor.dim(axis);
    strides[at] += dense[axis];
  }
  return Strided(c, x.tensor, shape, strides);
}

// Multiplies, and sums over the labels that are not `needed`.
Labelled Contract(Compute& c, const Labelled& a, const Labelled& b,
                  const Dims& needed) {
  Dims batch, rows, columns, summed, all;
  for (const int64_t label : Joined(a.labels, b.labels)) {
    if (std::ranges::count(all, label) > 0) continue;
    all.push_back(label);
    const bool kept = std::ranges::count(needed, label) > 0;
    (!kept           ? summed
     : !b.Has(label) ? rows
     : !a.Has(label) ? columns
                     : batch)
        .push_back(label);
  }
  const int lead = std::ssize(batch), depth = std::ssize(summed);
  Tensor left = Arrange(c, a, Joined(Joined(batch, rows), summed));
  Tensor right = Arrange(c, b, Joined(Joined(batch, columns), summed));
  const int left_end = left.rank() - depth, right_end = right.rank() - depth;
  const Dims inner =
      Broadcast(c, Part(left.shape, left_end), Part(right.shape, right_end));
  const Dims outer = Joined(Part(left.shape, lead, left_end),
                            Part(right.shape, lead, right_end));
  const auto matrices = [&](const Tensor& x, int end) {
    const Tensor full = Expand(c, x, Joined(Part(x.shape, 0, end), inner));
    return full.Reshaped(
        Joined(Part(x.shape, 0, lead),
               {x.Volume(lead, end), full.Volume(end, x.rank())}));
  };
  const Tensor product =
      MatMul(c, matrices(left, left_end), matrices(right, right_end),
             {.transpose_b = true});
  return {product.Reshaped(Joined(Part(product.shape, 0, lead), outer)),
          Joined(Joined(batch, rows), columns)};
}

Values RunEinsum(Call& c) {
  std::string equation = c.attribute("equation").strings[0];
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string sources = equation.substr(0, arrow) + ',';
  if (std::ranges::count(sources, ',') != c.input_count())
    return c.Fail("'", equation, "' does not fit ", c.input_count(), " inputs");
  std::vector<Labelled> operands;
  std::map<int64_t, int> uses;
  int64_t widest = 0;
  for (size_t start = 0; start < sources.size();
       start = sources.find(',', start) + 1) {
    const std::string term =
        sources.substr(start, sources.find(',', start) - start);
    const Tensor& x = c.input(std::ssize(operands));
    const int64_t spread = x.rank() - std::ssize(ParseTerm(c, term, 0));
    operands.push_back({x, ParseTerm(c, term, spread)});
    if (std::ssize(operands.back().labels) != x.rank())
      return c.Fail("'", term, "' does not fit ", x);
    for (const int64_t label : operands.back().labels) ++uses[label];
    widest = std::max(widest, spread);
  }
  Dims output;
  for (const auto& [label, count] : uses) {
    if (label < 0 || count == 1) output.push_back(label);
  }
  if (arrow != std::string::npos)
    output = ParseTerm(c, equation.substr(arrow + 2), widest);
  for (const int64_t label : output) {
    if (!uses.contains(label) || std::ranges::count(output, label) > 1)
      return c.Fail("the output of '", equation, "' is not valid");
  }
  if (operands.size() == 1)
    operands.push_back({Scalar(c.input(0).dtype, 1), {}});
  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    Dims needed = output;
    for (size_t j = i + 1; j < operands.size(); ++j)
      needed = Joined(needed, operands[j].labels);
    result = Contract(c, result, operands[i], needed);
  }
  return {Cast(c, Arrange(c, result, output), c.input(0).dtype)};
}

constexpr Operator kMatricesOperators[] = {
    {"Einsum", RunEinsum},
    {"Gemm", RunGemm, Placement::kDevice, Trait::kProduct},
    {"MatMul", RunMatMul, Placement::kDevice, Trait::kProduct},
};

}  // namespace

Operators MatrixOperators() { return kMatricesOperators; }

}  // namespace ferry::runtime
