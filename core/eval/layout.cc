// Primitives that make, copy, view and rearrange tensors. A view shares the
// memory of its operand, so a write through it is seen everywhere.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/ir/type.h"

namespace ferry::eval {
namespace {

HostTensor Restrided(const HostTensor& x, const Dims& shape,
                     const Dims& strides) {
  return *HostTensor::View(x.dtype(), shape, strides, 0, x.bytes());
}

Dims OrderOfFormat(const HostTensor& x, std::string_view format) {
  if (format == "preserve") return MemoryOrder(x);
  Dims order = AxisRange(0, x.rank());
  if (format == "channels_last" && x.rank() > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Arg Copy(const Invocation& call) {
  const HostTensor* like = call.arg("like").tensor();
  const Dims order =
      OrderOfFormat(like ? *like : call.tensor(), call.text("format"));
  return CopyInOrder(call.tensor(), order);
}

Arg Contiguous(const Invocation& call) {
  const Dims order = OrderOfFormat(call.tensor(), call.text("format"));
  return call.tensor().Permute(order).is_dense() ? call.arg("self")
                                                 : Copy(call);
}

Arg Slice(const Invocation& call) {
  const int64_t axis = call.integer("axis"), size = call.tensor().shape()[axis];
  const int64_t start = call.integer("start");
  return call.tensor().Slice(
      axis, std::clamp<int64_t>(start < 0 ? start + size : start, 0, size),
      call.shape[axis], call.integer("step"));
}

Arg Select(const Invocation& call) {
  const HostTensor& x = call.tensor();
  const int64_t axis = call.integer("axis");
  return x.Slice(axis, call.Position(call.integer("index"), x.shape()[axis]), 1)
      .Reshape(call.shape);
}

Arg Split(const Invocation& call) {
  std::vector<Arg> parts;
  int64_t start = 0;
  for (const int64_t size : call.arg("sizes").ints()) {
    parts.emplace_back(call.tensor().Slice(call.integer("axis"), start, size));
    start += size;
  }
  return parts;
}

Arg Windows(const Invocation& call) {
  const int64_t axis = call.integer("axis");
  Dims strides = call.tensor().strides();
  const int64_t step = call.shape[axis] > 1 ? call.integer("step") : 0;
  strides.insert(strides.begin() + axis, strides[axis] * step);
  return Restrided(call.tensor(), call.shape, strides);
}

Arg Strided(const Invocation& call) {
  const HostTensor x = call.tensor().Dense();
  return *HostTensor::View(x.dtype(), call.shape, call.arg("strides").ints(),
                           Count(call.shape) == 0 ? 0 : call.integer("offset"),
                           x.bytes());
}

Arg Bitcast(const Invocation& call) {
  const int64_t from = SizeOf(call.tensor().dtype()), to = SizeOf(call.dtype);
  HostTensor x = call.tensor();
  // PyTorch refuses such strides, and so nothing can tell this copy.
  for (int axis = 0; from != to && axis < x.rank(); ++axis) {
    const int64_t stride = x.strides()[axis];
    if (x.shape()[axis] > 1 &&
        (axis + 1 == x.rank() ? stride != 1 : stride * from % to != 0))
      x = x.Copy();
  }
  Dims strides = x.strides();
  for (int64_t& stride : strides) stride = stride * from / to;
  if (from != to) strides.back() = 1;
  const HostTensor view =
      *HostTensor::View(call.dtype, call.shape, strides, 0, x.bytes());
  // The bits of any other NaN depend on the processor that computed it.
  if (IsFloat(x.dtype()) && IsArithmetic(x.dtype())) {
    call.undefined |= std::ranges::any_of(x.ToDoubles(), [](double number) {
      return std::isnan(number) &&
             std::bit_cast<uint64_t>(number) !=
                 std::bit_cast<uint64_t>(
                     std::numeric_limits<double>::quiet_NaN());
    });
  }
  return view;
}

Arg Diagonal(const Invocation& call) {
  Dims strides = call.tensor().strides();
  strides.end()[-2] += strides.back();
  strides.pop_back();
  return Restrided(call.tensor(), call.shape, strides);
}

Arg Cat(const Invocation& call) {
  const HostTensor whole = HostTensor::Uninitialized(call.dtype, call.shape);
  const int64_t axis = call.integer("axis");
  int64_t start = 0;
  for (const Arg& part : call.arg("parts").items()) {
    const int64_t size = part.tensor()->shape()[axis];
    Store(whole.Slice(axis, start, size), *part.tensor());
    start += size;
  }
  return whole;
}

// Fills the result from the first operand. `source` turns an index of the
// result into one of the operand, or returns false for the fill value.
template <typename Source>
Arg Rearranged(const Invocation& call, const Source& source,
               const HostTensor* fill = nullptr) {
  Dims offsets, from;
  offsets.reserve(Count(call.shape));
  ForEachIndex(call.shape, [&](const Dims& index) {
    from = index;
    offsets.push_back(source(from) ? OffsetOf(call.tensor().strides(), from)
                                   : -1);
  });
  return Pick(call.tensor(), call.shape, offsets, fill);
}

Arg Flip(const Invocation& call) {
  return Rearranged(call, [&, axes = call.arg("axes").ints()](Dims& index) {
    for (const int64_t axis : axes)
      index[axis] = call.shape[axis] - 1 - index[axis];
    return true;
  });
}

Arg Tile(const Invocation& call) {
  return Rearranged(call, [&sizes = call.tensor().shape()](Dims& index) {
    for (size_t i = 0; i < index.size(); ++i) index[i] %= sizes[i];
    return true;
  });
}

Arg Pad(const Invocation& call) {
  const Dims pads = call.arg("pads").ints();
  const Dims& sizes = call.tensor().shape();
  const bool constant = call.text("mode") == "constant",
             reflect = call.text("mode") == "reflect";
  const auto source = [&](Dims& index) {
    for (size_t i = 0; i < index.size(); ++i) {
      const int64_t at = index[i] -= pads[i], last = sizes[i] - 1;
      if (at >= 0 && at <= last) continue;
      if (constant) return false;
      const int64_t edge = at < 0 ? 0 : last;
      index[i] = reflect ? 2 * edge - at : edge;
    }
    return true;
  };
  return Rearranged(call, source, call.arg("value").tensor());
}

Arg Triangle(const Invocation& call) {
  return Rearranged(call, [diagonal = call.integer("diagonal"),
                           upper = call.flag("upper")](const Dims& index) {
    const int64_t above = index.back() - index.end()[-2];
    return upper ? above >= diagonal : above <= diagonal;
  });
}

Arg Random(const Invocation& call) {
  std::mt19937_64 bits(call.seed);
  const auto uniform = [&] { return std::ldexp(bits() >> 40, -24); };
  std::vector<double> values(Count(call.shape));
  for (double& value : values) {
    value = uniform();
    if (!call.flag("normal")) continue;
    value = std::sqrt(-2 * std::log(1 - value)) *
            std::cos(2 * std::numbers::pi * uniform());
  }
  return call.Result(values);
}

constexpr Kernel kLayoutKernels[] = {
    {"ferry::bitcast", Bitcast},
    {"ferry::boundary", [](const Invocation& c) { return c.arg("self"); }},
    {"ferry::cat", Cat},
    {"ferry::contiguous", Contiguous},
    {"ferry::copy", Copy},
    {"ferry::diagonal", Diagonal},
    {"ferry::expand",
     [](const Invocation& c) -> Arg { return c.tensor().Expand(c.shape); }},
    {"ferry::flip", Flip},
    {"ferry::iota",
     [](const Invocation& c) -> Arg {
       return c.Result(AxisRange(0, c.integer("count")));
     }},
    {"ferry::number", [](const Invocation& c) { return c.arg("self"); }},
    {"ferry::pad", Pad},
    {"ferry::permute",
     [](const Invocation& c) -> Arg {
       return c.tensor().Permute(c.arg("order").ints());
     }},
    {"ferry::random", Random},
    {"ferry::select", Select},
    {"ferry::size",
     [](const Invocation& c) -> Arg {
       return c.Result(Dims{c.integer("size")});
     }},
    {"ferry::slice", Slice},
    {"ferry::split", Split},
    {"ferry::strided", Strided},
    {"ferry::tile", Tile},
    {"ferry::triangle", Triangle},
    {"ferry::view",
     [](const Invocation& c) -> Arg { return c.tensor().Reshape(c.shape); }},
    {"ferry::windows", Windows},
    {"ferry::write",
     [](const Invocation& c) -> Arg {
       Store(c.tensor(), c.tensor("values"));
       return {};
     }},
};

}  // namespace

std::span<const Kernel> LayoutKernels() { return kLayoutKernels; }

}  // namespace ferry::eval
