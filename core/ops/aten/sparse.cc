// Operators on the parts of a sparse tensor: `indices` has a row of coordinates
// for each sparse axis, and `values` an entry for each column of those. Entries
// at the same place add up. core/frontends/sparse_calls.h makes these calls.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

struct Entries {
  Val indices, values;
  Shape size;
  int64_t sparse_rank = 0;
};

// From the first arguments.
Entries EntriesOf(const Call& c) {
  Builder& b = c.builder();
  Entries x = {c.self().To(DType::kI64), c.tensor("values"), c.sizes("size")};
  x.sparse_rank = b.Fix(x.indices.size(0));
  if (!c.Check(x.indices.rank() == 2 && x.sparse_rank <= std::ssize(x.size),
               "the indices of a sparse tensor do not fit its size")) {
    x.sparse_rank = 0;
  }
  b.RequireEqual(Joined({x.indices.size(1)}, SubShape(x.size, x.sparse_rank)),
                 x.values.shape(),
                 "the values of a sparse tensor do not fit its indices");
  return x;
}

Entries WithoutDenseAxes(const Call& c) {
  Entries x = EntriesOf(c);
  if (x.sparse_rank != std::ssize(x.size))
    c.builder().Unsupported("a sparse tensor with dense axes");
  return x;
}

// The row-major place of each entry among these axes.
Val FlatPlaces(const Entries& x, const Dims& axes) {
  Val places = x.indices.builder().Full({x.indices.size(1)}, 0, DType::kI64);
  for (const int64_t axis : axes) {
    const Val own = x.indices.Select(0, axis);
    places = axis == axes[0] ? own : places * x.size[axis] + own;
  }
  return places;
}

// Adds up the slices along `axis` that have the same place.
Val SumsByPlace(const Val& terms, int64_t axis, const Val& places,
                const Expr& count) {
  const Val wide = terms.Widened();
  return terms.builder()
      .Full(WithSize(terms.shape(), axis, count), 0, wide.dtype())
      .Call("index_add", {axis, places, wide})
      .To(terms.dtype());
}

Val Densified(const Call& c) {
  const Entries x = EntriesOf(c);
  return SumsByPlace(x.values, 0, FlatPlaces(x, AxisRange(0, x.sparse_rank)),
                     Product(SubShape(x.size, 0, x.sparse_rank)))
      .View(x.size);
}

Arg Coalesced(const Call& c) {
  const Entries x = EntriesOf(c);
  if (x.sparse_rank == 0) return c.builder().Unsupported("a 0-d sparse tensor");
  const Arg distinct = FlatPlaces(x, AxisRange(0, x.sparse_rank))
                           .Apply("_unique2", {true, true});
  Val rest = c.builder().Result(distinct);
  std::vector<Val> coordinates(x.sparse_rank);
  for (int64_t axis = x.sparse_rank - 1; axis > 0; --axis) {
    const Val quotient = Quotient(rest, Max(x.size[axis], 1));
    coordinates[axis] = rest - quotient * x.size[axis];
    rest = quotient;
  }
  coordinates[0] = rest;
  return Tuple({Stack(coordinates, 0),
                SumsByPlace(x.values, 0, c.builder().Result(distinct, 1),
                            rest.size(0))});
}

Arg Sparsified(const Call& c) {
  const Val x = c.self();
  const int64_t sparse_rank = c.integer("sparse_dim");
  if (sparse_rank < 1 || sparse_rank > x.rank())
    return c.builder().Unsupported("this number of sparse axes");
  const Val places = x.Any(AxisRange(sparse_rank, x.rank())).Call("nonzero");
  return Tuple({places.Transpose(0, 1), x.Call("ferry::gather_nd", {places})});
}

// `starts` has the first entry of each row, and then the number of entries.
Val Uncompressed(const Call& c) {
  const Val starts = c.self().To(DType::kI64),
            columns = c.tensor(1).To(DType::kI64);
  if (starts.rank() != 1 || columns.rank() != 1)
    return c.builder().Unsupported("a batch of compressed matrices");
  const Val ends = starts.Slice(0, 1);
  const Val rows = SumsByPlace(c.builder().Full(ends.shape(), 1, DType::kI64),
                               0, ends, columns.size(0) + 1)
                       .Call("cumsum", {0})
                       .Slice(0, 0, columns.size(0));
  return Stack({rows, columns}, 0);
}

// Multiplies each vector along the axis `dim` of a dense tensor by the matrix.
// A batch of matrices takes a batch of as many.
Val SparseProduct(const Call& c) {
  Builder& b = c.builder();
  const Entries a = WithoutDenseAxes(c);
  const Val given = c.tensor("other");
  const bool batched = a.size.size() == 3;
  if (a.size.size() != 2 && (!batched || given.rank() != 3))
    return b.Unsupported("a sparse factor of this rank");
  c.Check(given.dtype() == a.values.dtype(), "the tensors must have one type");
  const int64_t axis = given.Axis(c.integer("dim"));
  const Expr height = a.size.end()[-2];
  b.Require(Eq(given.size(axis), a.size.back()) &&
                (batched ? Eq(given.size(0), a.size[0]) : Condition()),
            "the sizes of the factors do not fit");
  const Val x =
      batched ? given.MoveAxis(axis, 1).Call("flatten", {0, 1}) : given;
  const int64_t along = batched ? 0 : axis;
  const Val rows = FlatPlaces(a, batched ? Dims{0, 1} : Dims{0}),
            columns = FlatPlaces(a, batched ? Dims{0, 2} : Dims{1});
  const Val terms = x.Widened().Take(along, columns) *
                    a.values.Widened().WithTrailingAxes(x.rank() - 1 - along);
  const Expr count = batched ? a.size[0] * height : height;
  const std::string_view reduce = c.text("reduce");
  const Val y =
      reduce == "sum"
          ? SumsByPlace(terms, along, rows, count)
          : b.Result(b.Apply(
                "index_reduce",
                {{b.Full(WithSize(x.shape(), along, count), 0, terms.dtype()),
                  along, rows, terms, reduce}},
                {{{"include_self", false}}}));
  return (batched ? y.View({a.size[0], height, x.size(1)}).MoveAxis(1, axis)
                  : y)
      .To(given.dtype());
}

// The indices of the axes in `order`, which may leave some out.
Val CoordinatesOfAxes(const Call& c) {
  const Val indices = WithoutDenseAxes(c).indices;
  const Dims order = c.ints("order");
  return indices.Take(0, c.builder().Constant(HostTensor::FromInts(
                             DType::kI64, {std::ssize(order)}, order)));
}

// The elements of a dense tensor that broadcasts, at the places of the entries.
Val AtEntries(const Call& c) {
  const Entries x = EntriesOf(c);
  const Val other = c.tensor("other");
  if (other.rank() == 0) return other;
  return other.Expand(x.size).Call("ferry::gather_nd",
                                   {x.indices.Transpose(0, 1)});
}

// Places without an entry count as minus infinity.
Val SparseSoftmax(const Call& c) {
  Builder& b = c.builder();
  const Entries x = EntriesOf(c);
  const int64_t axis = b.Axis(c.integer("dim"), std::ssize(x.size));
  if (axis >= x.sparse_rank) {
    return x.values.Call(c.flag("log") ? "log_softmax" : "softmax",
                         {axis - x.sparse_rank + 1});
  }
  Dims others = AxisRange(0, x.sparse_rank);
  std::erase(others, axis);
  const Val lane = FlatPlaces(x, others), values = x.values.Widened();
  const Expr lanes = Product(Permuted(x.size, others));
  const Val peaks =
      b.Full(WithSize(values.shape(), 0, lanes), -kInfinity, values.dtype())
          .Call("index_reduce", {0, lane, values, "amax"});
  const Val shifted = values - peaks.Take(0, lane), powers = Exp(shifted);
  const Val total = SumsByPlace(powers, 0, lane, lanes).Take(0, lane);
  return (c.flag("log") ? shifted - Log(total) : powers / total)
      .To(x.values.dtype());
}

#define FERRY_ENTRIES(name) \
  "sparse::" name "(Tensor indices, Tensor values, int[] size"
#define FERRY_MATRIX "i64[2,5]{2,0,2,0,2,1,3,1,0,2}, f32[5], [3,4]"

constexpr OpDef kSparseOps[] = {
    // A frontend holds a sparse tensor as a node `sparse::tensor`, and notes
    // more about it in the last arguments. None remains in the graph.
    Composite(
        FERRY_ENTRIES(
            "to_dense|tensor") ", str layout='coo', "
                               "str order='given', Tensor[]? compressed=None)",
        FERRY_MATRIX "; i64[1,2]{1,1}, f32[2,3], [4,3]", Densified),
    Composite(FERRY_ENTRIES("coalesce") ")", FERRY_MATRIX, Coalesced),
    Composite("sparse::from_dense(Tensor self, int sparse_dim)",
              "f32[2,3]{0,1,0,0,-2,3}, 2; f32[3,2]{0,1,0,0,-2,3}, 1",
              Sparsified),
    Composite("sparse::uncompress(Tensor starts, Tensor columns)",
              "i32[4]{0,2,2,3}, i32[3]{0,1,1}", Uncompressed),
    Composite(FERRY_ENTRIES("product") ", Tensor other, int dim, "
                                       "str reduce='sum')",
              FERRY_MATRIX ", f32[4,6], 0; " FERRY_MATRIX
                           ", f32[6,4], -1, \"mean\"",
              SparseProduct),
    Composite(FERRY_ENTRIES("coordinates") ", int[] order)",
              FERRY_MATRIX ", [1,0]", CoordinatesOfAxes),
    Composite(FERRY_ENTRIES("at_entries") ", Tensor other)",
              FERRY_MATRIX ", f32[3,1]", AtEntries),
    Composite(FERRY_ENTRIES("softmax") ", int dim, bool log)",
              FERRY_MATRIX ", 1, False", SparseSoftmax),
};

#undef FERRY_ENTRIES
#undef FERRY_MATRIX

}  // namespace

std::span<const OpDef> SparseOps() { return kSparseOps; }

}  // namespace ferry::ops
