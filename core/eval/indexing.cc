// Primitives that read or write the elements that a tensor of indices names.

#include "ferry/core/eval/kernel.h"

namespace ferry::eval {
namespace {

// These three give the offset in `x` of each element that `index` names.

Dims TakenOffsets(const Invocation& call, const HostTensor& x, int64_t axis,
                  const HostTensor& index) {
  Dims shape = x.shape(), positions = index.ToInts(), offsets, from;
  for (int64_t& at : positions) at = call.Position(at, x.shape()[axis]);
  shape[axis] = index.numel();
  ForEachIndex(shape, [&](const Dims& at) {
    from = at;
    from[axis] = positions[at[axis]];
    offsets.push_back(OffsetOf(x.strides(), from));
  });
  return offsets;
}

Dims GatheredOffsets(const Invocation& call, const HostTensor& x, int64_t axis,
                     const HostTensor& index) {
  const Dims positions = index.ToInts();
  Dims offsets, from;
  ForEachIndex(index.shape(), [&](const Dims& at) {
    from = at;
    from[axis] = call.Position(positions[offsets.size()], x.shape()[axis]);
    offsets.push_back(OffsetOf(x.strides(), from));
  });
  return offsets;
}

Dims SliceOffsets(const Invocation& call, const HostTensor& x,
                  const HostTensor& index) {
  const Dims coordinates = index.ToInts();
  const int64_t depth = index.shape().back(),
                count = Count({index.shape().begin(), index.shape().end() - 1});
  Dims slice = x.shape(), offsets;
  std::fill_n(slice.begin(), depth, 1);
  for (int64_t i = 0; i < count; ++i) {
    int64_t first = 0;
    for (int64_t axis = 0; axis < depth; ++axis) {
      first += call.Position(coordinates[i * depth + axis], x.shape()[axis]) *
               x.strides()[axis];
    }
    ForEachIndex(slice, [&](const Dims& at) {
      offsets.push_back(first + OffsetOf(x.strides(), at));
    });
  }
  return offsets;
}

// `x` is dense. Where offsets repeat without a reduction, the last value stays.
template <typename Number>
Arg Scatter(const Invocation& call, const HostTensor& x, const Dims& offsets,
            const HostTensor& values, std::string_view reduce) {
  if (!call.problem.empty()) return {};
  std::vector<Number> result = Elements<Number>(x);
  const std::vector<Number> updates = Elements<Number>(values);
  const bool replaces = reduce == "none";
  std::vector<bool> written(result.size());
  for (size_t step = 0; step < offsets.size(); ++step) {
    const size_t i = (call.first_update + step) % offsets.size();
    Number &old = result[offsets[i]], update = updates[i];
    call.undefined |= replaces && written[offsets[i]] && old != update;
    written[offsets[i]] = true;
    old = reduce == "add"   ? Plus(old, update)
          : reduce == "mul" ? Times(old, update)
          : reduce == "max" ? Larger(old, update)
          : reduce == "min" ? Smaller(old, update)
                            : update;
  }
  return call.Result(result);
}

auto ScatterFor(DType dtype) {
  return IsFloat(dtype) ? Scatter<double> : Scatter<int64_t>;
}

Arg NonZero(const Invocation& call) {
  const HostTensor& x = call.tensor();
  const std::vector<double> values = x.ToDoubles();
  Dims coordinates;
  size_t next = 0;
  ForEachIndex(x.shape(), [&](const Dims& at) {
    if (values[next++] != 0)
      coordinates.insert(coordinates.end(), at.begin(), at.end());
  });
  return HostTensor::FromInts(DType::kI64,
                              {std::ssize(coordinates) / x.rank(), x.rank()},
                              coordinates)
      .Permute({1, 0});
}

constexpr Kernel kIndexingKernels[] = {
    {"ferry::take",
     [](const Invocation& c) -> Arg {
       return Pick(
           c.tensor(), c.shape,
           TakenOffsets(c, c.tensor(), c.integer("axis"), c.tensor("index")));
     }},
    {"ferry::gather",
     [](const Invocation& c) -> Arg {
       return Pick(c.tensor(), c.shape,
                   GatheredOffsets(c, c.tensor(), c.integer("axis"),
                                   c.tensor("index")));
     }},
    {"ferry::gather_nd",
     [](const Invocation& c) -> Arg {
       return Pick(c.tensor(), c.shape,
                   SliceOffsets(c, c.tensor(), c.tensor("index")));
     }},
    {"ferry::scatter",
     [](const Invocation& c) {
       const HostTensor x = c.tensor().Dense();
       return ScatterFor(c.dtype)(
           c, x, GatheredOffsets(c, x, c.integer("axis"), c.tensor("index")),
           c.tensor("values"), c.text("reduce"));
     }},
    {"ferry::scatter_nd",
     [](const Invocation& c) {
       const HostTensor x = c.tensor().Dense();
       return ScatterFor(c.dtype)(c, x, SliceOffsets(c, x, c.tensor("index")),
                                  c.tensor("values"), "none");
     }},
    {"ferry::nonzero", NonZero},
};

}  // namespace

std::span<const Kernel> IndexingKernels() { return kIndexingKernels; }

}  // namespace ferry::eval
