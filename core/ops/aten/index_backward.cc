// The backward operators of views, of indexing and of distances. Their first
// argument is the gradient of the result.

#include "ferry/core/ops/families.h"
#include "ferry/core/ops/gradient/forms.h"
#include "ferry/core/ops/gradient/pullback.h"

namespace ferry::ops {
namespace {

using gradient::Pullback;
using gradient::Transposed;

constexpr OpDef kIndexBackwardOps[] = {
    Composite("select_backward(Tensor grad_output, int[] input_sizes, int dim, "
              "int index)",
              "f32[2], [2,3], 1, -1",
              [](const Call& c) {
                return Transposed(c, c.sizes("input_sizes"), "select",
                                  {c.arg("dim"), c.arg("index")});
              }),
    Composite("slice_backward(Tensor grad_output, int[] input_sizes, int dim, "
              "int start, int end, int step)",
              "f32[2,3], [2,5], 1, 1, -1, 1; f32[2], [5], 0, 1, 9, 2",
              [](const Call& c) {
                return Transposed(c, c.sizes("input_sizes"), "slice",
                                  {c.arg("dim"), c.arg("start"), c.arg("end"),
                                   c.arg("step")});
              }),
    Composite("diagonal_backward(Tensor grad_output, int[] input_sizes, "
              "int offset, int dim1, int dim2)",
              "f32[2], [4,3], 1, 0, 1",
              [](const Call& c) {
                return Transposed(
                    c, c.sizes("input_sizes"), "diagonal",
                    {c.arg("offset"), c.arg("dim1"), c.arg("dim2")});
              }),
    Composite("trace_backward(Tensor grad, int[] sizes)", "f32[], [3,3]",
              [](const Call& c) {
                return Transposed(c, c.sizes("sizes"), "trace", {});
              }),
    Composite("unfold_backward(Tensor grad_in, int[] input_sizes, int dim, "
              "int size, int step)",
              "f32[2,3], [6], 0, 3, 2",
              [](const Call& c) {
                return Transposed(c, c.sizes("input_sizes"), "unfold",
                                  {c.arg("dim"), c.arg("size"), c.arg("step")});
              }),
    Composite("index_select_backward(Tensor grad, int[] self_sizes, int dim, "
              "Tensor index)",
              "f32[2,3], [2,4], 1, i64[3]{2,0,2}",
              [](const Call& c) {
                return Transposed(c, c.sizes("self_sizes"), "index_select",
                                  {c.arg("dim"), c.arg("index")});
              }),
    Composite("gather_backward(Tensor grad, Tensor self, int dim, "
              "Tensor index, bool sparse_grad)",
              "f32[2,2], f32[2,3], 1, i64[2,2]{2,2,0,1}, False",
              [](const Call& c) {
                return Transposed(c, c.tensor("self").shape(), "gather",
                                  {c.arg("dim"), c.arg("index")});
              }),
    Composite("value_selecting_reduction_backward(Tensor grad, int dim, "
              "Tensor indices, int[] sizes, bool keepdim)",
              "f32[2], 1, i64[2]{2,0}, [2,3], False",
              [](const Call& c) {
                const Shape sizes = c.sizes("sizes");
                const auto kept = [&](const Val& x) {
                  return c.flag("keepdim") || sizes.empty()
                             ? x
                             : x.Unsqueeze(c.integer("dim"));
                };
                return gradient::Zeros(c.self(), sizes)
                    .Call("scatter", {c.arg("dim"), kept(c.tensor("indices")),
                                      kept(c.self())});
              }),
    Composite("masked_scatter_backward(Tensor grad_output, Tensor mask, "
              "int[] sizes)",
              "f32[3], bool[3]{1,0,1}, [2,2]",
              [](const Call& c) {
                const Val g = c.self();
                return Pullback(gradient::Zeros(g, c.sizes("sizes")), g,
                                [&](const Val& source) {
                                  return g.Call("masked_scatter",
                                                {c.arg("mask"), source});
                                });
              }),
    Composite("_cdist_backward(Tensor grad, Tensor x1, Tensor x2, float p, "
              "Tensor cdist)",
              "f32[1,3], f32[1,2]{0,0}, f32[3,2]{3,4,0,0,-1,0}, 2.0, "
              "f32[1,3]{5,0,1}",
              [](const Call& c) {
                const Val g = c.self(), x = c.tensor("x1");
                return Pullback(
                    x.Expand(WithSize(g.shape(), g.rank() - 1, x.size(-1))), g,
                    [&](const Val& rows) {
                      return gradient::DifferentiableDistance(
                          rows.Unsqueeze(-2) - c.tensor("x2").Unsqueeze(-3),
                          c.real("p"));
                    });
              }),
};

}  // namespace

std::span<const OpDef> IndexBackwardOps() { return kIndexBackwardOps; }

}  // namespace ferry::ops
