#include "ferry/runtime/ops/attend.h"

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/movement.h"

namespace ferry::runtime {

Tensor SplitHeads(Compute& c, const Tensor& x, int64_t heads) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads <= 0 || heads > x.dim(2) || x.dim(2) % heads != 0)
    return c.Fail(x, " does not divide into ", heads, " heads");
  return SwapAxes(c, x.Reshaped({x.dim(0), x.dim(1), heads, x.dim(2) / heads}),
                  1, 2);
}

Tensor JoinHeads(Compute& c, const Tensor& x) {
  if (!c.ok()) return {};
  return SwapAxes(c, x, 1, 2)
      .Reshaped({x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Tensor Attend(Compute& c, const Tensor& queries, const Tensor& keys,
              const Tensor& values, const AttendOptions& options) {
  const Tensor q = Widen(c, queries), k = Cast(c, keys, q.dtype),
               v = Cast(c, values, q.dtype);
  if (!c.ok() || k.rank() != 4 || v.rank() != 4 || k.dim(0) != q.dim(0) ||
      k.dim(3) != q.dim(3) ||
      (k.dim(1) == 0 ? q.dim(1) : q.dim(1) % k.dim(1)) != 0 ||
      Part(v.shape, 0, 3) != Part(k.shape, 0, 3)) {
    return c.Fail("the queries ", q, ", keys ", k, " and values ", v,
                  " do not fit together");
  }
  const Dims rows = Part(q.shape, 0, 3);
  Tensor bias = Cast(c, options.bias, q.dtype);
  if (bias.present())
    bias = Expand(c, bias,
                  Joined(Part(bias.shape, 0, bias.rank() - 1), {k.dim(2)}));
  const Tensor out = c.New(q.dtype, Joined(rows, {v.dim(3)}));
  c.Launch(kernels::Attention{
      .rows = {out.numel() == 0 ? 0 : q.Volume(0, 3), k.dim(2), 1},
      .queries = q.dim(2),
      .heads_per_key = k.dim(1) == 0 ? 1 : q.dim(1) / k.dim(1),
      .key_size = q.dim(3),
      .value_size = v.dim(3),
      .scale = options.scale,
      .softcap = options.softcap,
      .causal = options.causal,
      .past = options.past,
      .q = c.View(q),
      .k = c.View(k),
      .v = c.View(v),
      .out = c.View(out),
      .mask = c.View(bias),
      .mask_layout = MakeLayout<1>(
          c, rows,
          {BroadcastStrides(c, bias.shape, Joined(rows, {k.dim(2)}))})});
  return out;
}

}  // namespace ferry::runtime
