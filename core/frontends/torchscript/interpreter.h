#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_INTERPRETER_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_INTERPRETER_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/frontends/torchscript/archive.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/machine.h"
#include "ferry/core/frontends/torchscript/saved_values.h"

namespace ferry::torchscript {

// Runs an archive's code on a machine, which also keeps any error. Calls are
// inlined.
class Interpreter {
 public:
  Interpreter(Archive& archive, Machine& machine)
      : archive_(archive), machine_(machine), saved_(archive, machine) {}

  // Loads the constants and the module tree, and gives its root.
  Datum LoadModule();
  // As Python calls a module from outside: `forward` runs between its hooks. An
  // undefined argument takes its default.
  Datum Run(const Datum& module, const std::string& method,
            std::vector<Datum> args);

 private:
  // One call of a function.
  struct Frame {
    const Function* function = nullptr;
    const SourceMap* source = nullptr;
    Container* variables = nullptr;
    std::string module;
    LocationPtr caller;  // The innermost line of the author's that led here.
  };
  // Bounds the depth of calls, blocks and expressions together.
  class Nested {
   public:
    explicit Nested(Interpreter& owner) : depth_(owner.depth_) {
      if (++depth_ > kMaxDepth)
        owner.machine_.Unsupported("code that nests this deeply");
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    static constexpr int kMaxDepth = 400;
    int& depth_;
  };

  Datum CallWithHooks(const Datum& module, const std::string& method,
                      std::vector<Datum> args);
  Datum CallMethod(const Datum& object, std::string_view name, Arguments args);
  Datum CallGlobal(const std::string& name, const Arguments& args);
  Datum CallFunction(const Function& function, const SourceMap& source,
                     const Arguments& args, std::string module);
  std::vector<Datum> WithDefaults(const Function& function,
                                  std::vector<Datum> args);
  std::vector<std::string> HooksOf(const Datum& module, std::string_view kind);
  Definition Find(std::string_view name);

  void Execute(const std::vector<Statement>& block);
  void Execute(const Statement& statement);
  void CheckNoAutocast(const Datum& manager);
  void ExecuteLoop(const Statement& loop);
  // Unsets the variables that `statement` introduced and nothing after it
  // reads.
  void EndScope(const Statement& statement);
  void Assign(const Expression& target, const Datum& value);
  std::vector<Datum> Unpack(const Datum& value, size_t count);
  void SetAttribute(const Datum& object, const Datum& name, const Datum& value);
  // An export computes the first call only, so it is right only for the state
  // that the archive holds.
  void NoteChangedState(std::string_view path, std::string_view verb);
  void Locate(size_t offset);

  Datum Evaluate(const Expression& expression,
                 std::optional<size_t> unpacked = std::nullopt);
  Arg EvaluateCondition(const Expression& expression);
  Datum EvaluateContainer(const Expression& expression);
  Datum EvaluateGlobal(const std::string& name);
  Datum EvaluateCall(const Expression& call, std::optional<size_t> unpacked);
  // For the functions that take a type.
  std::optional<Datum> EvaluateCast(const Expression& call);
  Datum Attribute(const Datum& object, const Datum& name);
  // An item of a ModuleList or a ModuleDict.
  Datum Submodule(const Datum& modules, const Datum& index);
  bool IsInstance(const Datum& datum, const Expression& type);
  // Whether the code could have declared `datum` as this type.
  bool MayBeOfType(const Datum& datum, const Expression& type);

  Archive& archive_;
  Machine& machine_;
  SavedValues saved_;
  std::vector<Datum> constants_;
  size_t loaded_containers_ = 0;  // The first ones, which outlive a call.
  Frame frame_;
  LocationPtr returned_at_;  // The last line of the last call that ended.
  int depth_ = 0;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_INTERPRETER_H_
