#include "ferry/core/passes/layout_readers.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/ops/vmap.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/result_strides.h"
#include "ferry/core/passes/strides.h"

namespace ferry {
namespace {

// The same elements in a row-major copy of `storage`, whatever its strides.
// Gives up unless each axis of the view runs along axes of `storage` and stays
// inside.
Placement InRowMajorCopy(SizeCase& c, const Placement& storage,
                         Placement view) {
  if (IsInFormat(c, storage)) return view;
  Dims order;
  for (int64_t axis = 0; axis < std::ssize(storage.shape); ++axis) {
    const Expr& stride = storage.strides[axis];
    if (c.IsOne(storage.shape[axis]) || c.Holds(Eq(stride, 0))) continue;
    order.insert(std::ranges::find_if(order,
                                      [&](int64_t outer) {
                                        return c.Holds(
                                            Gt(stride, storage.strides[outer]));
                                      }),
                 axis);
  }
  const Shape dense = InFormat(storage.shape).strides;
  Shape left = storage.shape;
  // A distance that the view goes `count` times.
  const auto convert = [&](Expr distance, const Expr& count) {
    Expr moved = 0;
    for (const int64_t axis : order) {
      distance = c.Resolve(distance);
      const Expr stride = c.Resolve(storage.strides[axis]);
      const Expr digit = distance.is_constant() && stride.is_constant()
                             ? FloorDiv(distance, stride)
                             : DivideExactly(distance, stride).value_or(0);
      left[axis] = left[axis] - digit * count;
      if (!c.Holds(Ge(digit, 0) && Gt(left[axis], 0))) c.GiveUp();
      distance = distance - digit * stride;
      moved = moved + digit * dense[axis];
    }
    if (!c.Holds(Eq(distance, 0))) c.GiveUp();
    return moved;
  };
  view.offset = convert(view.offset, 1);
  for (size_t i = 0; i < view.shape.size(); ++i) {
    if (!c.IsOne(view.shape[i]))
      view.strides[i] = convert(view.strides[i], view.shape[i] - 1);
  }
  return view;
}

class LayoutReader {
 public:
  LayoutReader(ops::Builder& builder, const ShapeEnv& sizes,
               const LayoutCall& call, const ops::Call& args,
               OperatorCaller caller)
      : builder_(builder),
        sizes_(sizes),
        call_(call),
        args_(args),
        caller_(caller),
        self_(*call.operands[0]),
        shape_(self_.type.shape) {
    self_.cases(sizes);
  }

  ResultWithLayouts Run() {
    const std::string_view stem = OperatorStem(call_.op);
    if (stem.ends_with("is_contiguous")) return {IsContiguous()};
    if (stem.ends_with("storage_offset")) return {Offset()};
    if (stem.starts_with("as_strided")) return AsStrided(stem);
    if (args_.has("dim"))
      return {Stride(builder_.Axis(args_.integer("dim"), std::ssize(shape_)))};
    Shape strides = shape_;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      strides[axis] = Stride(static_cast<int64_t>(axis));
    return {strides};
  }

 private:
  Expr Refuse(std::string_view what) {
    builder_.Fail({.kind = ops::Failure::Kind::kUnsupported,
                   .cause = absl::StrCat(call_.op, ": ", what),
                   .remedy = "Call it on a "
                             ".clone(memory_format=torch.contiguous_format)."});
    return 0;
  }
  Expr RefuseUnknown() {
    return Refuse("the tensor's place in memory is not known");
  }

  // Has the export declare a condition on which an answer rests.
  void Declare(const Condition& cond, std::string_view otherwise) {
    const ShapeEnv& sizes = builder_.sizes();
    if (sizes.Proves(cond)) return;
    if (sizes.Decide(cond) == Truth::kFalse || sizes.Example(cond) == false ||
        sizes.DependsOnData(sizes.Simplify(cond))) {
      Refuse(otherwise);
    } else {
      builder_.Require(cond, otherwise);
    }
  }
  void DeclareNotEmpty() {
    for (const Expr& size : shape_) {
      Declare(Ge(size, 1),
              "the strides of a tensor that may be empty are not known");
    }
  }

  Expr Compute(absl::FunctionRef<Expr(SizeCase&)> rule) {
    const std::optional<Expr> size = SizeByCases(sizes_, shape_, rule);
    return size ? builder_.Simplify(*size) : RefuseUnknown();
  }

  Expr Stride(int64_t axis) {
    if (!builder_.ok()) return 0;
    if (self_.is_plain) {
      Expr stride = 1;
      for (const Expr& size : SubShape(shape_, axis + 1))
        stride = stride * Max(size, 1);
      return builder_.Simplify(stride);
    }
    DeclareNotEmpty();
    const std::optional<Condition> exact =
        WhereTrue(sizes_, shape_, [&](SizeCase& c) {
          return self_.Pick(c).exact || !c.IsOne(shape_[axis]);
        });
    if (!exact) return RefuseUnknown();
    Declare(*exact, "the stride of an axis of size 1 is not known");
    return Compute([&](SizeCase& c) { return self_.Pick(c).strides[axis]; });
  }

  Expr Offset() {
    if (self_.is_plain) return 0;
    DeclareNotEmpty();
    return Compute([&](SizeCase& c) {
      const Placement x = self_.Pick(c);
      if (!x.anchored) c.GiveUp();
      return x.offset;
    });
  }

  Arg IsContiguous() {
    const bool last = args_.text("memory_format") == "channels_last";
    if (last && shape_.size() != 4 && shape_.size() != 5) return false;
    if (last) DeclareNotEmpty();
    std::optional<Condition> dense =
        WhereTrue(sizes_, shape_, [&](SizeCase& c) {
          return shape_.empty() || IsInFormat(c, self_.Pick(c), last);
        });
    if (!dense) return RefuseUnknown();
    for (const Expr& size : shape_) dense = *dense || Eq(size, 0);
    return builder_.sizes().Simplify(*dense);
  }

  // One that holds at every size.
  std::optional<Dims> OrderOfStorage(const Layout& storage) const {
    const Shape& shape = storage.type.shape;
    std::vector<Dims> orders = {OrderOfFormat(shape.size(), false)};
    for (size_t i = 0; i < orders.size(); ++i) {
      Dims order = orders[i];
      if (WhereTrue(sizes_, shape, [&](SizeCase& c) {
            return IsDenseIn(c, storage.Pick(c), order);
          }) == Condition(true)) {
        return order;
      }
      if (i > 0) continue;
      WhereTrue(sizes_, shape, [&](SizeCase& c) {
        const std::optional<Dims> found = DenseOrder(c, storage.Pick(c));
        if (found && c.outcome() == Cases::Kind::kKnown)
          AddOnce(*found, orders);
        return true;
      });
    }
    return std::nullopt;
  }

  // The elements of the view, counted from the first one of `storage`.
  Placement InStorage(const Layout& storage, Placement view, bool from_self) {
    if (from_self && &storage == &self_) return view;
    view.offset = Compute([&](SizeCase& c) {
      const Placement whole = storage.Pick(c);
      if (!from_self && !whole.anchored) c.GiveUp();
      return (from_self ? self_.Pick(c).offset : view.offset) - whole.offset;
    });
    if (from_self && view.offset != 0) {
      Declare(Eq(Product(view.shape), 0) || Ne(Product(shape_), 0) ||
                  Condition(view.shape == shape_),
              "the offset of a tensor that may be empty is not known");
    }
    return view;
  }

  Placement WithoutGaps(const Layout& storage, const Placement& view) {
    Placement held = view;
    const Shape filled = Joined(storage.type.shape, view.shape);
    for (size_t i = 0; i <= view.shape.size() && builder_.ok(); ++i) {
      const bool is_offset = i == view.shape.size();
      const auto size = SizeByCases(sizes_, filled, [&](SizeCase& c) {
        const Placement x = InRowMajorCopy(c, storage.Pick(c), view);
        return is_offset ? x.offset : x.strides[i];
      });
      (is_offset ? held.offset : held.strides[i]) =
          size ? builder_.Simplify(*size)
               : Refuse("it may read memory that the tensor skips");
    }
    return held;
  }

  ResultWithLayouts AsStrided(std::string_view stem) {
    const Placement asked = {args_.sizes("size"), args_.sizes("stride"),
                             args_.size("storage_offset")};
    const bool from_self = !args_.has("storage_offset");
    if (!builder_.Check(asked.shape.size() == asked.strides.size(),
                        "as_strided: each axis needs a stride"))
      return {};
    const bool is_empty = Product(asked.shape) == 0;
    Layout& storage = is_empty ? self_ : self_.storage();
    const std::optional<Dims> order = is_empty
                                          ? OrderOfFormat(shape_.size(), false)
                                          : OrderOfStorage(storage);
    if (!order && storage.cases(sizes_).kind == Cases::Kind::kUnknown)
      return {RefuseUnknown()};
    const Arg memory =
        order ? Call("permute", {storage.tensor, *order}) : storage.tensor;
    const auto locate = [&](const Placement& view, bool relative) {
      if (is_empty) return view;
      const Placement found = InStorage(storage, view, relative);
      return order ? found : WithoutGaps(storage, found);
    };
    const Placement view = locate(asked, from_self);
    if (stem == "as_strided_scatter") {
      // PyTorch gives the copy of such a tensor other strides.
      if (WhereTrue(sizes_, shape_, [&](SizeCase& c) {
            return IsBroadcast(c, self_.Pick(c));
          }) != Condition(false)) {
        return {Refuse("the tensor may be expanded")};
      }
      Arg result = Call(stem, {memory, call_.operands.back()->tensor,
                               view.shape, view.strides, view.offset});
      if (order && &storage == &self_) {
        result = Call("permute", {result, InversePermutation(*order)});
      } else {
        const Placement own = locate(OwnStrides(), true);
        result = Call("as_strided_copy",
                      {result, own.shape, own.strides, own.offset});
      }
      if (!builder_.ok()) return {};
      return {result, LayoutsOfResults(call_, Arg(std::vector<Arg>()), result)};
    }
    const bool copies = stem == "as_strided_copy";
    const Arg result = Call(copies ? stem : "as_strided",
                            {memory, view.shape, view.strides, view.offset});
    if (!builder_.ok()) return {};
    auto layout = std::make_shared<Layout>(result);
    layout->is_view = !copies;
    layout->is_plain = copies;
    if (!copies) layout->operands = {call_.operands[0]};
    layout->rule = [=](SizeCase&, std::span<const Placement> given) {
      if (copies) return InFormat(asked.shape);
      Placement x = asked;
      if (from_self) x.offset = given[0].offset;
      x.anchored = !from_self || given[0].anchored;
      return x;
    };
    return {result, {layout}};
  }

  Placement OwnStrides() {
    Placement own = {shape_, shape_};
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      own.strides[axis] =
          Compute([&](SizeCase& c) { return self_.Pick(c).strides[axis]; });
    }
    return own;
  }

  Arg Call(std::string_view op, std::initializer_list<Arg> args) {
    return builder_.ok() ? caller_(op, {args.begin(), args.size()}) : Arg();
  }

  ops::Builder& builder_;
  const ShapeEnv& sizes_;
  const LayoutCall& call_;
  const ops::Call& args_;
  OperatorCaller caller_;
  Layout& self_;
  const Shape& shape_;
};

}  // namespace

ResultWithLayouts ReadLayout(ops::Builder& builder, const ShapeEnv& sizes,
                             const LayoutCall& call, OperatorCaller caller) {
  // Layouts describe the whole batch, and the code sees one example.
  if (ops::IsVmapped(call.keywords)) {
    return {builder.Unsupported(
        absl::StrCat(call.op, " inside vmap, which reads a view by strides,"))};
  }
  std::vector<Arg> bound;
  for (const ops::Operator* row : ops::FindOperator(call.op).rows) {
    if (!row->schema.Bind(call.args, call.keywords, bound).empty()) continue;
    const size_t tensors = row->schema.IndexOf("src") < 0 ? 1 : 2;
    if (call.operands.size() < tensors || bound[0].value() == nullptr ||
        bound[0].value()->type.number)
      return {builder.Fail(absl::StrCat(call.op, ": a tensor is needed"))};
    const ops::Call args(builder, row->schema, bound);
    return LayoutReader(builder, sizes, call, args, caller).Run();
  }
  // The builder words the error.
  return {builder.Apply(call.op, call.args, call.keywords)};
}

Arg OpaqueResult(ops::Builder& builder, const LayoutCall& call) {
  const std::string_view stem = OperatorStem(call.op);
  if (!stem.starts_with("as_strided")) {
    return builder.Apply(call.op, call.args, call.keywords)
        .MapLeaves([&](const Arg& answer) -> Arg {
          const Expr unknown = builder.NewSize("layout");
          if (answer.kind() == Arg::Kind::kBool) return Eq(unknown, 0);
          return unknown;
        });
  }
  if (call.args.size() < 2) return builder.Fail("the sizes are missing");
  const ops::Val x = builder.Result(call.args[0]);
  return stem == "as_strided_scatter" ? x.Call("clone")
                                      : x.Call("new_zeros", {call.args[1]});
}

ResultWithLayouts ApplyWithLayouts(ops::Builder& builder, const ShapeEnv& sizes,
                                   const LayoutCall& call) {
  if (!builder.ok()) return {builder.Placeholder()};
  if (ReadsLayout(call.op)) {
    return ReadLayout(builder, sizes, call,
                      [&](std::string_view op, std::span<const Arg> args) {
                        return builder.Apply(op, args);
                      });
  }
  const Arg result = builder.Apply(call.op, call.args, call.keywords);
  if (!builder.ok()) return {result};
  return {result, LayoutsOfResults(call, result)};
}

std::optional<Condition> WhereIsView(const ShapeEnv& sizes, Layout& layout) {
  layout.cases(sizes);
  return WhereTrue(sizes, layout.type.shape,
                   [&](SizeCase& c) { return !layout.Pick(c).is_copy; });
}

}  // namespace ferry
