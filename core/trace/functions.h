#ifndef FERRY_CORE_TRACE_FUNCTIONS_H_
#define FERRY_CORE_TRACE_FUNCTIONS_H_

// Ways to make tensors, and the operators that are not methods.

#include <cstdint>
#include <string_view>
#include <vector>

#include "ferry/core/trace/tensor.h"

namespace ferry {

// Any operator that `ferry ops` lists. `Calls` is for one with several results.
Tensor Call(std::string_view op, const std::vector<Operand>& args,
            const std::vector<Keyword>& keywords = {}, Here here = {});
Tensors Calls(std::string_view op, const std::vector<Operand>& args,
              const std::vector<Keyword>& keywords = {}, Here here = {});

// The elements are in row-major order.
Tensor Floats(const Dims& shape, const std::vector<double>& elements,
              Here here = {});
Tensor Ints(const Dims& shape, const std::vector<int64_t>& elements,
            Here here = {});

Tensor Full(const SymInts& sizes, const Number& value,
            DType dtype = DType::kF32, Here here = {});
Tensor Zeros(const SymInts& sizes, DType dtype = DType::kF32, Here here = {});
Tensor Ones(const SymInts& sizes, DType dtype = DType::kF32, Here here = {});
Tensor ZerosLike(const Tensor& other, Here here = {});
Tensor OnesLike(const Tensor& other, Here here = {});
// 0, 1, ..., end - 1, as i64.
Tensor Arange(const SymInt& end, Here here = {});

// Each thread has its own generator, which starts at seed 0.
void ManualSeed(uint64_t seed);
Tensor Rand(const SymInts& sizes, Here here = {});
Tensor Randn(const SymInts& sizes, Here here = {});
// From `low` up to, but not including, `high`.
Tensor RandInt(int64_t low, int64_t high, const SymInts& sizes, Here here = {});

Tensor Cat(const Tensors& parts, int64_t dim = 0, Here here = {});
Tensor Stack(const Tensors& parts, int64_t dim = 0, Here here = {});
Tensor Where(const Tensor& condition, const Operand& a, const Operand& b,
             Here here = {});
Tensor Einsum(std::string_view equation, const Tensors& operands,
              Here here = {});
Tensor Gelu(const Tensor& x, Here here = {});
Tensor Silu(const Tensor& x, Here here = {});
// Scales `x` to unit length along `dim`.
Tensor Normalize(const Tensor& x, int64_t dim = -1, Here here = {});
// scaled_dot_product_attention. A bool mask is true where attention may go.
Tensor Attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const Tensor& mask = {}, bool causal = false, Here here = {});

// A failed tensor, for a model's own checks. Under capture the trace fails too.
Tensor Fail(std::string_view problem, Here here = {});

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_FUNCTIONS_H_
