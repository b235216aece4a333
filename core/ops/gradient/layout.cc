// Gradients of the primitives that rearrange, index and reduce.

#include "ferry/core/ops/gradient/pullback.h"
#include "ferry/core/ops/slicing.h"

namespace ferry::ops::gradient {
namespace {

// For a primitive whose only float operand is the first.
template <Val (*kFormula)(const Step&, const Val& g)>
void ToFirst(const Step& s) {
  s.Pass(s.self(), [&] { return kFormula(s, s.gradient()); });
}

Val Unchanged(const Step&, const Val& g) { return g; }

Val Reshaped(const Step& s, const Val& g) { return g.View(s.self().shape()); }

Val Unpermuted(const Step& s, const Val& g) {
  return g.Permute(InversePermutation(s.ints("order")));
}

// Puts zeros around `g`, so that it starts at `first` on an axis of `size`.
Val Embedded(const Val& g, int64_t axis, const Expr& first, const Expr& size) {
  Builder& b = g.builder();
  Shape pads(2 * g.rank(), 0);
  if (!b.ok()) return g;
  pads[axis] = first;
  pads[g.rank() + axis] = size - first - g.size(axis);
  return g.Call("ferry::pad", {pads, "constant", b.Tensor(0, g.dtype())});
}

// The gradient of `x`, given that of x.Take(axis, index).
Val Untaken(const Val& g, const Val& x, int64_t axis, const Val& index) {
  return Zeros(x).Call("index_add",
                       {axis, index.Flatten(),
                        g.View(WithSize(x.shape(), axis, index.numel()))});
}

Val Unsliced(const Step& s, const Val& g) {
  Builder& b = s.builder();
  const int64_t axis = s.integer("axis");
  const Expr size = s.self().size(axis), step = s.size("step");
  const Expr first =
      ExtentOfSlice(b.sizes(), size, s.size("start"), s.size("end"), step)
          .first;
  if (step == 1) return Embedded(g, axis, Min(first, size), size);
  return Zeros(s.self()).Call("index_copy",
                              {axis, b.Iota(g.size(axis)) * step + first, g});
}

Val Unselected(const Step& s, const Val& g) {
  const int64_t axis = s.integer("axis");
  const Expr size = s.self().size(axis), index = s.size("index");
  return Embedded(g.Unsqueeze(axis), axis,
                  index + size * Min(Max(-index, 0), 1), size);
}

void Unsplit(const Step& s) {
  Vals parts(s.result_count());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = s.gradient(i);
  s.Pass(s.self(), [&] { return Cat(parts, s.integer("axis")); });
}

void Unjoin(const Step& s) {
  const Vals parts = s.tensors("parts");
  const int64_t axis = s.integer("axis");
  Shape sizes;
  for (const Val& part : parts) sizes.push_back(part.size(axis));
  const Arg pieces = s.gradient().Apply("ferry::split", {axis, sizes});
  for (size_t i = 0; i < parts.size(); ++i)
    s.Pass(parts[i], [&] { return s.builder().Result(pieces, i); });
}

Val Overlapped(const Step& s, const Val& g) {
  const int64_t axis = s.integer("axis");
  const Val places =
      s.builder()
          .Iota(s.self().size(axis))
          .Call("ferry::windows", {0, s.arg("size"), s.arg("step")});
  return Untaken(g, s.self(), axis, places);
}

Val OnDiagonal(const Step&, const Val& g) { return g.Call("diag_embed"); }

Val Flipped(const Step& s, const Val& g) {
  return g.Call("ferry::flip", {s.arg("axes")});
}

Val Untiled(const Step& s, const Val& g) {
  Shape shape;
  Dims copies;
  for (const Expr& repeats : s.sizes("repeats")) {
    const Expr size = s.self().size(std::ssize(copies));
    copies.push_back(std::ssize(shape));
    shape.insert(shape.end(), {repeats, size});
  }
  return g.View(shape).Sum(copies);
}

Val Unpadded(const Step& s, const Val& gradient) {
  const Val x = s.self();
  const Shape pads = s.sizes("pads");
  Val g = gradient;
  for (const int64_t axis : x.AllAxes()) {
    const Shape own = {pads[axis], pads[x.rank() + axis]};
    if (own == Shape{0, 0}) continue;
    if (s.text("mode") == "constant") {
      g = Cropped(g, axis, own[0], x.size(axis));
      continue;
    }
    const Val places =
        s.builder().Iota(x.size(axis)).Call("ferry::pad", {own, s.arg("mode")});
    g = Untaken(g, Zeros(g, WithSize(g.shape(), axis, x.size(axis))), axis,
                places);
  }
  return g;
}

Val Triangle(const Step& s, const Val& g) {
  return g.Call("ferry::triangle", {s.arg("diagonal"), s.arg("upper")});
}

Val ToTable(const Step& s, const Val& g) {
  return Untaken(g, s.self(), s.integer("axis"), s.tensor("index"));
}

Val Ungathered(const Step& s, const Val& g) {
  return Zeros(s.self()).Scatter(s.integer("axis"), s.tensor("index"), g,
                                 "add");
}

Val UngatheredSlices(const Step& s, const Val& g) {
  return Zeros(s.self()).Call(
      "index_put", {s.tensor("index").Apply("unbind", {-1}), g, true});
}

void Unscatter(const Step& s) {
  const Val x = s.self(), index = s.tensor("index"),
            values = s.tensor("values"), g = s.gradient();
  const int64_t axis = s.integer("axis");
  const std::string_view reduce = s.text("reduce");
  if (reduce == "mul") s.builder().Unsupported("the gradient of a product");
  if (reduce == "none" || reduce == "add") {
    s.Pass(x, [&] {
      return reduce == "add" ? g : g.Scatter(axis, index, Zeros(values));
    });
    s.Pass(values, [&] { return g.Gather(axis, index); });
    return;
  }
  // All that equal the extreme share the gradient.
  const Val stayed = Equal(x, s.result()).To(g.dtype()),
            won = Equal(values, s.result().Gather(axis, index)).To(g.dtype());
  const Val share = g / stayed.Scatter(axis, index, won, "add");
  s.Pass(x, [&] { return stayed * share; });
  s.Pass(values, [&] { return won * share.Gather(axis, index); });
}

void UnscatterSlices(const Step& s) {
  const Val index = s.tensor("index"), values = s.tensor("values"),
            g = s.gradient();
  s.Pass(s.self(),
         [&] { return g.Call("ferry::scatter_nd", {index, Zeros(values)}); });
  s.Pass(values, [&] { return g.Call("ferry::gather_nd", {index}); });
}

// For each element, the product of the others. It divides by no zero, and a
// lone zero among the others stays a factor, for the second derivative.
Val ProductOfOthers(const Val& x, const Dims& axes) {
  const Val is_zero = Equal(x, 0), count = is_zero.To(x.dtype());
  const Val factors = Where(is_zero, 1, x), zeros = Where(is_zero, x, 0);
  const Val other_zeros = count.Sum(axes, true) - count;
  return factors.Reduce("prod", axes, true) / factors *
         Where(Equal(other_zeros, 0), 1,
               Where(Equal(other_zeros, 1), zeros.Sum(axes, true) - zeros, 0));
}

Val Unreduced(const Step& s, const Val& gradient) {
  const Val x = s.self();
  const Dims axes = s.ints("axes");
  const std::string_view kind = s.text("kind");
  Shape kept = x.shape();
  for (const int64_t axis : axes) kept[axis] = 1;
  const Val g = gradient.View(kept);
  if (kind == "sum") return g.Expand(x.shape());
  if (kind == "mean")
    return (g / Product(Permuted(x.shape(), axes))).Expand(x.shape());
  if (kind == "prod") return g * ProductOfOthers(x, axes);
  const Val extreme = Equal(x, s.result().View(kept)).To(x.dtype());
  return g / extreme.Sum(axes, true) * extreme;
}

Val SumsFromTheEnd(const Step& s, const Val& g) {
  const Dims axes = {s.integer("axis")};
  return g.Call("ferry::flip", {axes})
      .Call("ferry::cumsum", {axes[0]})
      .Call("ferry::flip", {axes});
}

Val ThroughSoftmax(const Step& s, const Val& g) {
  return g.Call(
      s.flag("log") ? "_log_softmax_backward_data" : "_softmax_backward_data",
      {s.result(), s.arg("axis"), g.dtype()});
}

constexpr Rule kLayoutRules[] = {
    {"cast", ToFirst<Unchanged>},
    {"copy", ToFirst<Unchanged>},
    {"contiguous", ToFirst<Unchanged>},
    {"expand", ToFirst<Unchanged>},
    {"antialiased", ToFirst<Unchanged>},
    {"view", ToFirst<Reshaped>},
    {"permute", ToFirst<Unpermuted>},
    {"slice", ToFirst<Unsliced>},
    {"select", ToFirst<Unselected>},
    {"split", Unsplit},
    {"cat", Unjoin},
    {"windows", ToFirst<Overlapped>},
    {"diagonal", ToFirst<OnDiagonal>},
    {"flip", ToFirst<Flipped>},
    {"tile", ToFirst<Untiled>},
    {"pad", ToFirst<Unpadded>},
    {"triangle", ToFirst<Triangle>},
    {"take", ToFirst<ToTable>},
    {"gather", ToFirst<Ungathered>},
    {"gather_nd", ToFirst<UngatheredSlices>},
    {"scatter", Unscatter},
    {"scatter_nd", UnscatterSlices},
    {"reduce", ToFirst<Unreduced>},
    {"cumsum", ToFirst<SumsFromTheEnd>},
    {"softmax", ToFirst<ThroughSoftmax>},
};

}  // namespace

std::span<const Rule> LayoutRules() { return kLayoutRules; }

}  // namespace ferry::ops::gradient
