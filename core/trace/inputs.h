#ifndef FERRY_CORE_TRACE_INPUTS_H_
#define FERRY_CORE_TRACE_INPUTS_H_

#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ferry/core/trace/nest.h"

namespace ferry {

// An argument with the name that its ONNX inputs get.
template <typename T>
struct Named {
  Named(std::string name, T value)
      : name(std::move(name)), value(std::move(value)) {}

  std::string name;
  T value;
};

namespace trace {

// How the arguments nest: as a dict, by the rule that `Inputs` gives.
Tree NameArguments(Tree arguments, const std::vector<std::string>& names);

template <typename T>
Named<T> WithName(Named<T> argument) {
  return argument;
}
template <typename T>
Named<T> WithName(T argument) {
  return {"", std::move(argument)};
}

}  // namespace trace

// The example arguments of a model: Inputs(Named("tokens", tokens), options).
// The keys of a dict or struct without a name are keyword arguments: they name
// its inputs alone. Any other argument is `input`, or `input0`, `input1`...
// Numbers, strings and what is absent are built into the graph.
template <typename... Arguments>
class Inputs {
 public:
  template <typename... Given>
  explicit Inputs(const Given&... given)
      : names_{trace::WithName(given).name...},
        values_(trace::WithName(given).value...) {}

  const std::tuple<Arguments...>& values() const { return values_; }

  trace::Flat flat() const {
    trace::Flat flat = trace::Flatten<true>(values_);
    flat.tree = trace::NameArguments(std::move(flat.tree), names_);
    return flat;
  }

 private:
  std::vector<std::string> names_;
  std::tuple<Arguments...> values_;
};

template <typename... Given>
Inputs(Given...)
    -> Inputs<decltype(trace::WithName(std::declval<Given>()).value)...>;

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_INPUTS_H_
