#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_IDENTITIES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_IDENTITIES_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/source_builder.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry::torchscript {

// Which values of the graph may be one tensor object in PyTorch, as `y` and
// `y.contiguous()` may. That is more than sharing memory: it decides `is`, and
// who sees an in-place change of shape such as `t_`.
class Identities {
 public:
  // Notes that `value` may turn out to be the very tensor `other`.
  void MayBe(const Value* value, const Value* other);
  // The same for the result of `operand.contiguous(format)`.
  void IsIfContiguous(Value* result, Value* operand, const Arg& format);
  // `value`, and all that it may be.
  ValueSet Candidates(const Value* value) const;
  bool MayBeSame(const Value* a, const Value* b) const;

  // `a is b` as a number of the graph, if strides decide it. Otherwise None.
  Arg AskIfSame(SourceBuilder& builder, const Value* a, const Value* b) const;

  // Comes before a call that changes the shape of its first argument in place.
  // A value that `contiguous` may have made the same tensor gets the type that
  // core/passes/same_objects.h will give it. Any other that may be the same has
  // an unknown shape from now on.
  void Reshape(SourceBuilder& builder, std::string_view op,
               std::vector<Arg> args, const std::vector<NamedArg>& keywords);
  // Fails if `arg` holds such a value.
  absl::Status CheckShapeKnown(const Arg& arg, const LocationPtr& reader) const;

 private:
  struct Conversion {
    Value *result, *operand;
    Arg format;
    // Once either has changed its shape, the strides no longer tell.
    bool is_past = false;
    std::optional<bool> same;
  };

  void Settle(SourceBuilder& builder, Conversion& conversion);

  std::vector<Conversion> conversions_;
  absl::flat_hash_map<const Value*, std::vector<size_t>> conversions_of_;
  ValueEdges may_be_, may_have_become_;
  absl::flat_hash_map<const Value*, LocationPtr> maybe_reshaped_;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_IDENTITIES_H_
