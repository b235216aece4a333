#ifndef FERRY_CORE_FRONTENDS_SOURCE_BUILDER_H_
#define FERRY_CORE_FRONTENDS_SOURCE_BUILDER_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/passes/layouts.h"
#include "ferry/core/passes/pin_layouts.h"

namespace ferry {

// Appends ATen nodes to a source program, for formats that record no types.
// Beside them it infers the type of each value, as a backend later will. Where
// that fails the type is just unknown: the backend then reports the cause, with
// every other unsupported operator, unless the reader needs the type first.
class SourceBuilder {
 public:
  // `program` has its parameters, and must outlive the builder.
  explicit SourceBuilder(Program& program);
  SourceBuilder(const SourceBuilder&) = delete;
  SourceBuilder& operator=(const SourceBuilder&) = delete;

  // Constants go to the outermost block.
  Value* Constant(const HostTensor& tensor, std::string name);

  // Gives a value, a list of values, or None. If the program's static sizes are
  // literals, a number that they decide is one too, and needs no node. Where
  // the results cannot be inferred, there is one, or else a list of `count`.
  Arg Call(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords = {},
           std::optional<size_t> count = std::nullopt);

  // What `Call` would infer, or None. It adds no node.
  Arg Peek(std::string_view op, const std::vector<Arg>& args,
           const std::vector<NamedArg>& keywords);

  // `arg` with each value replaced by what is inferred about it: a size, a
  // condition, or a value that has a type. Nothing if a type is unknown.
  std::optional<Arg> Inferred(const Arg& arg) const;
  // Of a value or a number; not `known` if the inference failed.
  Type TypeOf(const Arg& arg) const;
  // Why a value in `arg` has no type; ok if all have one.
  absl::Status WhyUnknown(const Arg& arg) const;

  // For a value that control flow defines. Each invalid size becomes a symbol.
  void SetType(const Value* value, Type type);
  // From now on, what is inferred about `like` holds for `value`.
  void SetLike(const Value* value, const Arg& like);
  void SetInferred(const Value* value, Arg inferred);

  // Tells how an input or a weight lies in memory.
  void SetLayout(Value* value, MemoryLayout layout);
  // Writes those layouts into the finished graph, where it depends on them.
  void PinLayouts();

  // What the operators so far need of the sizes.
  ShapeEnv& sizes() { return typed_.sizes; }
  const ShapeEnv& sizes() const { return typed_.sizes; }
  Program& program() const { return program_; }
  Block& block() const { return *block_; }
  // Appends to `block` from now on. Returns the block that it replaces.
  Block* SwitchTo(Block* block) { return std::exchange(block_, block); }
  const LocationPtr& location() const { return location_; }
  void set_location(LocationPtr location) { location_ = std::move(location); }

 private:
  struct InferredValue {
    Arg inferred;
    absl::Status failure;
  };

  InferredValue Infer(std::string_view op, const std::vector<Arg>& args,
                      const std::vector<NamedArg>& keywords,
                      std::vector<LayoutPtr>& layouts);
  std::optional<Arg> AsLiteral(const Arg& inferred) const;

  Program& program_;
  Program typed_;  // Holds the inferred values; it is not a valid graph.
  ShapeEnv declared_sizes_;
  Layouts layouts_;
  absl::flat_hash_map<const Value*, MemoryLayout> recorded_;
  Block* block_;
  LocationPtr location_;
  absl::flat_hash_map<const Value*, InferredValue> knowledge_;
};

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_SOURCE_BUILDER_H_
