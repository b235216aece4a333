#ifndef FERRY_CORE_TRACE_CONTEXT_H_
#define FERRY_CORE_TRACE_CONTEXT_H_

// What stands behind a Tensor, and where its operations go. Private.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/ir/graph.h"
#include "ferry/core/trace/nest.h"
#include "ferry/core/trace/operand.h"

namespace ferry::trace {

class Context;
struct LazyTensor;
using TracedValues = std::vector<TracedPtr>;

// The block in which a value was made.
struct Scope {
  const Context* context = nullptr;  // Null once that has ended.
  bool open = true;
};

// A tensor, number, literal or list. A null TracedPtr is None.
struct TracedValue {
  const Type* type() const {
    return symbol.value() ? &symbol.value()->type : nullptr;
  }
  // Whether a graph that is still being built holds it.
  bool in_graph() const {
    return scope != nullptr && scope->context != nullptr;
  }

  Arg example;  // None if it has only a type.
  Arg symbol;   // What it is in that graph.
  std::shared_ptr<const Scope> scope;
  std::optional<TracedValues> items;
  absl::Status status;
  LocationPtr location;
  std::string name;
  bool is_parameter = false;
  // Whether it is a view that starts later in memory than the tensor it views.
  bool has_offset = false;
  // For the result of advanced indexing: the tensor and indices.
  TracedValues indexed;
  // If set, `example` may be read only after `Materialize`.
  std::shared_ptr<LazyTensor> lazy;
};

TracedPtr TracedOf(Arg example, const LocationPtr& location = nullptr);
TracedPtr ListOf(TracedValues items);
TracedValues TracedValuesOf(const Tensors& tensors);
Tensors TensorsOf(const TracedValues& traced_values);
// The first error among the traced values, at any depth.
absl::Status StatusOf(const TracedValues& traced_values);
// One field of each traced value, with lists kept as lists.
Arg ArgOf(const TracedPtr& traced, Arg TracedValue::* field);

// One call of an operator.
struct Invocation {
  TracedValues all() const;
  std::vector<Arg> Args(Arg TracedValue::* field) const;
  std::vector<NamedArg> Keywords(Arg TracedValue::* field) const;

  std::string op;
  TracedValues args;
  std::vector<std::pair<std::string, TracedPtr>> keywords;
  LocationPtr location;
  // Set for a custom operator.
  std::function<absl::StatusOr<TracedValues>()> compute;
};

// Takes the parameters of a region of prim::If or prim::Loop; gives its
// results.
using Body = std::function<absl::StatusOr<TracedValues>(const TracedValues&)>;

// Runs operations at once. Subclasses also, or only, build a graph.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  // The one that `Enter` chose for this thread, or else a plain one.
  static Context& Current();
  static bool IsEntered();

  // Makes a context the current one while it lives.
  class Enter {
   public:
    explicit Enter(Context& context);
    Enter(const Enter&) = delete;
    Enter& operator=(const Enter&) = delete;
    ~Enter();

   private:
    Context* outer_;
  };

  // Gives a traced value, a list of them, or null.
  virtual absl::StatusOr<TracedPtr> Call(const Invocation& call);
  // The answer to a plain `if`. `fallback` is that of SymBool::Or.
  virtual absl::StatusOr<bool> Branch(const TracedPtr& condition,
                                      std::optional<bool> fallback);
  // The value of a number or tensor, for the model to compute with in C++.
  virtual absl::StatusOr<Arg> ReadExample(const TracedPtr& traced,
                                          const LocationPtr& location);
  virtual absl::StatusOr<TracedValues> If(const TracedPtr& condition,
                                          const Body& then,
                                          const Body& otherwise,
                                          const LocationPtr& location);
  // `args` are those of prim::Loop.
  virtual absl::StatusOr<TracedValues> Loop(const TracedValues& args,
                                            const Body& body,
                                            const LocationPtr& location);

  // Makes the examples of this context's values real, if they are not.
  virtual absl::Status ComputeExamples() { return absl::OkStatus(); }

  // Remembers the first error, since the model may drop the tensor that has it.
  void Report(const absl::Status& status) { status_.Update(status); }
  const absl::Status& status() const { return status_; }

 protected:
  // Readies traced values to be read. It is an error if one belongs to the
  // graph of another context.
  absl::Status Admit(const TracedValues& traced_values,
                     const LocationPtr& location) const;
  absl::StatusOr<TracedPtr> Run(const Invocation& call, eval::Effects& effects,
                                const eval::KernelHook& hook = nullptr);

 private:
  absl::Status status_;
};

// Calls an operator in the current context. An error becomes a failed traced
// value.
TracedPtr Invoke(
    std::string_view op, const std::vector<Operand>& args,
    const std::vector<Keyword>& keywords, Here here,
    std::function<absl::StatusOr<TracedValues>()> compute = nullptr);

// What `Invoke` gave, as a list. A failure is repeated many times, since the
// model goes on to index as many results as it expects.
Tensors ResultsIn(const TracedPtr& result);

// The value of a number or tensor in the current context. None after an error,
// which the context learns of.
Arg ExampleValueOf(const TracedPtr& traced, Here here);

// A failed traced value. The current context learns of the error.
TracedPtr FailedValue(absl::Status status);

absl::Status ErrorAt(const LocationPtr& location, std::string_view problem);

// The seed of this thread's next random tensor.
uint64_t& NextSeed();

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_CONTEXT_H_
