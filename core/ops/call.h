#ifndef FERRY_CORE_OPS_CALL_H_
#define FERRY_CORE_OPS_CALL_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ferry/core/ops/builder.h"

namespace ferry::ops {

class Schema;

// The arguments of one call, by the names in its schema, with defaults filled
// in and promotion applied. An accessor that finds a problem fails the builder
// and returns something harmless.
class Call {
 public:
  Call(Builder& builder, const Schema& schema, std::span<const Arg> args)
      : builder_(builder), schema_(schema), args_(args) {}

  Builder& builder() const { return builder_; }
  // None if this schema has no such parameter, so that rows can share a rule.
  const Arg& arg(std::string_view name) const;
  const Arg& arg(size_t index) const { return args_[index]; }
  size_t count() const { return args_.size(); }
  bool has(std::string_view name) const { return !arg(name).is_none(); }

  // The first argument, whatever its name.
  Val self() const { return Wrap(args_[0]); }
  // Absent for None.
  Val tensor(std::string_view name) const { return Wrap(arg(name)); }
  Val tensor(size_t index) const { return Wrap(args_[index]); }
  std::vector<Val> tensors(std::string_view name) const;

  Expr size(std::string_view name, const Expr& fallback = 0) const;
  Shape sizes(std::string_view name) const;
  // These four need a value that is known at export.
  int64_t integer(std::string_view name, int64_t fallback = 0) const;
  Dims ints(std::string_view name) const;
  double real(std::string_view name, double fallback = 0) const;
  bool flag(std::string_view name) const;
  // A list of `count` integers, given as that many or as one for all.
  Dims ints(std::string_view name, int64_t count) const;
  std::string_view text(std::string_view name) const {
    return arg(name).text();
  }
  // The argument `dtype`.
  DType dtype(DType fallback) const;

  // An axis of the first argument, as an index from the front.
  int64_t axis(std::string_view name = "dim") const;
  // Distinct axes of the first argument; all of them for None or an empty list.
  Dims axes(std::string_view name = "dim") const;

  bool Check(bool holds, std::string_view problem) const {
    return builder_.Check(holds, problem);
  }
  Val Fail(std::string_view problem) const { return builder_.Fail(problem); }

 private:
  Val Wrap(const Arg& arg) const;
  Expr SizeOfArg(const Arg& arg) const;

  Builder& builder_;
  const Schema& schema_;
  std::span<const Arg> args_;
};

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_CALL_H_
