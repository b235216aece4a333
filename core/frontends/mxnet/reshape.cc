// Changes of shape, and broadcasting.

#include <algorithm>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

enum class Code : uint8_t {
  kSize,
  kInfer,
  kCopy,
  kRest,
  kMerge,
  kSplit,
  kDrop,
  kInvalid
};

Code ClassicCode(int64_t value) {
  using enum Code;
  constexpr Code kCodes[] = {kCopy, kInfer, kRest, kMerge, kSplit};
  return value > 0 ? kSize : value >= -4 ? kCodes[-value] : kInvalid;
}

Code NumpyCode(int64_t value) {
  using enum Code;
  constexpr Code kCodes[] = {kSize, kInfer, kCopy, kDrop,
                             kRest, kMerge, kSplit};
  return value > 0 ? kSize : value >= -6 ? kCodes[-value] : kInvalid;
}

// Each code but kRest and kMerge moves on by one axis of the input.
Array ReshapeByCodes(const Call& c, std::string_view attribute,
                     Code (*code_of)(int64_t)) {
  Dims codes = c.ints(attribute);
  Shape from = c[0].shape(), to;
  if (c.flag("reverse")) {
    std::ranges::reverse(codes);
    std::ranges::reverse(from);
  }
  size_t axis = 0;
  const auto next = [&] {
    if (axis >= from.size())
      c.Fail("the shape asks for more axes than the input has");
    return axis < from.size() ? from[axis++] : Expr(1);
  };
  for (size_t i = 0; i < codes.size(); ++i) {
    const Code code = code_of(codes[i]);
    if (code == Code::kSize || code == Code::kInfer) {
      to.emplace_back(codes[i]);
      ++axis;
    } else if (code == Code::kCopy) {
      to.push_back(next());
    } else if (code == Code::kRest) {
      while (axis < from.size()) to.push_back(next());
    } else if (code == Code::kMerge) {
      const Expr first = next();
      to.push_back(first * next());
    } else if (code == Code::kDrop) {
      c.emitter().Require(Eq(next(), 1), "the axis to drop is not of size 1");
    } else if (code == Code::kSplit && i + 2 < codes.size()) {
      const Expr whole = next(), first = codes[i + 1], second = codes[i + 2];
      to.push_back(first == -1 ? FloorDiv(whole, second) : first);
      to.push_back(second == -1 ? FloorDiv(whole, first) : second);
      if ((first == -1 && second == -1) || first == 0 || second == 0)
        return c.Refuse(attribute);
      c.emitter().Require(Eq(to.back() * to.end()[-2], whole),
                          "the axis cannot be split so");
      i += 2;
    } else {
      return c.Refuse(attribute);
    }
  }
  if (c.flag("reverse")) std::ranges::reverse(to);
  return c[0].Reshape(to);
}

Results Reshape(const Call& c) {
  if (!c.ints("shape").empty()) return ReshapeByCodes(c, "shape", ClassicCode);
  // The oldest form, in which 0 is the size to infer.
  Shape shape = ShapeOf(c.ints("target_shape"));
  if (shape.empty()) return c.Refuse("shape");
  std::ranges::replace(shape, Expr(0), Expr(-1));
  if (c.flag("keep_highest")) shape[0] = c[0].size(0);
  return c[0].Reshape(shape);
}

Results ReshapeLike(const Call& c) {
  const auto bound = [&](size_t input, std::string_view name, bool is_end) {
    const int64_t rank = c[input].rank(),
                  at = c.integer(name, is_end ? rank : 0);
    if (at < -rank || at > rank) c.Refuse(name);
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const Shape own = c[0].shape();
  const Shape middle = SubShape(c[1].shape(), bound(1, "rhs_begin", false),
                                bound(1, "rhs_end", true));
  return c[0].Reshape(
      Joined(Joined(SubShape(own, 0, bound(0, "lhs_begin", false)), middle),
             SubShape(own, bound(0, "lhs_end", true))));
}

Results Squeeze(const Call& c) {
  const Array x = c[0];
  const auto finish = [&](const Array& y) {
    return c.is_numpy() ? y : WithAnAxis(y);
  };
  if (!c.has("axis")) return finish(x.Call("squeeze"));
  Dims axes = c.ints("axis");
  for (int64_t& axis : axes) axis = x.Axis(axis);
  Shape kept;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      kept.push_back(x.size(axis));
    } else {
      c.emitter().Require(Eq(x.size(axis), 1),
                          "the axis to squeeze is not of size 1");
    }
  }
  return finish(x.Reshape(kept));
}

// One code stands for the size that the axis has.
Results BroadcastTo(const Call& c) {
  Shape shape = ShapeOf(c.ints("shape"));
  std::ranges::replace(shape, Expr(c.is_numpy() ? -2 : 0), Expr(-1));
  return c[0].Call("expand", {shape});
}

Results BroadcastAxes(const Call& c) {
  const Dims axes = c.ints("axis"), sizes = c.ints("size", axes.size(), 1);
  Shape shape = c[0].shape();
  for (size_t i = 0; i < axes.size(); ++i)
    shape = WithSize(shape, c[0].Axis(axes[i]), sizes[i]);
  return c[0].Call("expand", {shape});
}

Results BroadcastLike(const Call& c) {
  if (!c.has("lhs_axes")) return c[0].Call("expand", {c[1].shape()});
  const Dims own = c.ints("lhs_axes"),
             other = c.ints("rhs_axes", own.size(), 0);
  Shape shape = c[0].shape();
  for (size_t i = 0; i < own.size(); ++i) {
    shape = WithSize(shape, c[0].Axis(own[i]), c[1].size(other[i]));
  }
  return c[0].Call("expand", {shape});
}

// A block's offset is the more significant part of the channel.
Results DepthToSpace(const Call& c) {
  const Array x = c[0];
  const Expr block = c.integer("block_size"),
             depth = FloorDiv(x.size(1), block * block);
  return x.Reshape({x.size(0), block, block, depth, x.size(2), x.size(3)})
      .Permute({0, 3, 4, 1, 5, 2})
      .Reshape({x.size(0), depth, x.size(2) * block, x.size(3) * block});
}

Results SpaceToDepth(const Call& c) {
  const Array x = c[0];
  const Expr block = c.integer("block_size");
  const Expr height = FloorDiv(x.size(2), block),
             width = FloorDiv(x.size(3), block);
  if (!height.valid()) return c.Refuse("block_size");
  c.emitter().Require(
      Eq(Mod(x.size(2), block), 0) && Eq(Mod(x.size(3), block), 0),
      "the block does not divide the image");
  return x.Reshape({x.size(0), x.size(1), height, block, width, block})
      .Permute({0, 3, 5, 1, 2, 4})
      .Reshape({x.size(0), x.size(1) * block * block, height, width});
}

constexpr Operator kReshapeOperators[] = {
    {"Reshape|reshape", Reshape},
    {"_npx_reshape",
     [](const Call& c) -> Results {
       return ReshapeByCodes(c, "newshape", NumpyCode);
     }},
    {"_npi_reshape",
     [](const Call& c) -> Results {
       return c[0].Reshape(ShapeOf(c.ints("newshape")));
     }},
    {"reshape_like", ReshapeLike},
    {"Flatten|flatten",
     [](const Call& c) -> Results { return Flattened(c[0]); }},
    {"expand_dims",
     [](const Call& c) -> Results {
       return c[0].Unsqueeze(c.integer("axis"));
     }},
    {"squeeze|_npi_squeeze", Squeeze},
    {"broadcast_to|_npi_broadcast_to", BroadcastTo},
    {"broadcast_axis|broadcast_axes", BroadcastAxes},
    {"broadcast_like", BroadcastLike},
    {"depth_to_space", DepthToSpace},
    {"space_to_depth", SpaceToDepth},
};

}  // namespace

std::span<const Operator> ReshapeOperators() { return kReshapeOperators; }

}  // namespace ferry::mxnet
