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
using Cells = std::vector<CellPtr>;

// The block in which a value was made.
struct Scope {
  const Context* context = nullptr;  // Null once that has ended.
  bool open = true;
};

// A tensor, number, literal or list. A null CellPtr is None.
struct Cell {
  const Type* type() const {
    return symbol.value() ? &symbol.value()->type : nullptr;
  }
  // Whether a graph that is still being built holds it.
  bool traced() const { return scope != nullptr && scope->context != nullptr; }

  Arg example;  // None if it has only a type.
  Arg symbol;   // What it is in that graph.
  std::shared_ptr<const Scope> scope;
  std::optional<Cells> items;
  absl::Status status;
  LocationPtr location;
  std::string name;
  bool is_parameter = false;
  Cells
      indexed;  // For the result of advanced indexing: the tensor and indices.
};

CellPtr CellOf(Arg example, const LocationPtr& location = nullptr);
CellPtr ListOf(Cells items);
Cells CellsOf(const Tensors& tensors);
Tensors TensorsOf(const Cells& cells);
// The first error among the cells, at any depth.
absl::Status StatusOf(const Cells& cells);
// One field of each cell, with lists kept as lists.
Arg ArgOf(const CellPtr& cell, Arg Cell::* field);

// One call of an operator.
struct Invocation {
  Cells all() const;
  std::vector<Arg> Args(Arg Cell::* field) const;
  std::vector<NamedArg> Keywords(Arg Cell::* field) const;

  std::string op;
  Cells args;
  std::vector<std::pair<std::string, CellPtr>> keywords;
  LocationPtr location;
  // Set for a custom operator.
  std::function<absl::StatusOr<Cells>()> compute;
};

// Takes the parameters of a region of prim::If or prim::Loop; gives its
// results.
using Body = std::function<absl::StatusOr<Cells>(const Cells&)>;

// Runs operations at once. Subclasses also, or only, build a graph.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  // The one that `Enter` chose for this thread, or else a plain one.
  static Context& Current();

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

  // Gives a cell, a list of them, or null.
  virtual absl::StatusOr<CellPtr> Call(const Invocation& call);
  // The answer to a plain `if`. `fallback` is that of SymBool::Or.
  virtual absl::StatusOr<bool> Branch(const CellPtr& condition,
                                      std::optional<bool> fallback);
  // The value of a number or tensor, for the model to compute with in C++.
  virtual absl::StatusOr<Arg> Reveal(const CellPtr& cell,
                                     const LocationPtr& location);
  virtual absl::StatusOr<Cells> If(const CellPtr& condition, const Body& then,
                                   const Body& otherwise,
                                   const LocationPtr& location);
  // `args` are those of prim::Loop.
  virtual absl::StatusOr<Cells> Loop(const Cells& args, const Body& body,
                                     const LocationPtr& location);

  // Remembers the first error, since the model may drop the tensor that has it.
  void Report(const absl::Status& status) { status_.Update(status); }
  const absl::Status& status() const { return status_; }

 protected:
  // An error if a cell belongs to the graph of another context.
  absl::Status CheckOwned(const Cells& cells,
                          const LocationPtr& location) const;
  absl::StatusOr<CellPtr> Run(const Invocation& call, eval::Effects& effects);

 private:
  absl::Status status_;
};

// Calls an operator in the current context. An error becomes a failed cell.
CellPtr Invoke(std::string_view op, const std::vector<Operand>& args,
               const std::vector<Keyword>& keywords, Here here,
               std::function<absl::StatusOr<Cells>()> compute = nullptr);

// What `Invoke` gave, as a list. A failure is repeated many times, since the
// model goes on to index as many results as it expects.
Tensors ResultsIn(const CellPtr& result);

// The value of a number or tensor in the current context. None after an error,
// which the context learns of.
Arg Revealed(const CellPtr& cell, Here here);

// A failed cell. The current context learns of the error.
CellPtr FailedCell(absl::Status status);

absl::Status ErrorAt(const LocationPtr& location, std::string_view problem);

// The seed of this thread's next random tensor.
uint64_t& NextSeed();

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_CONTEXT_H_
