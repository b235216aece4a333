#ifndef FERRY_CORE_OPS_SCHEMA_H_
#define FERRY_CORE_OPS_SCHEMA_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/ir/arg.h"

namespace ferry::ops {

struct Parameter {
  enum class Kind : uint8_t {
    kTensor,  // Also takes a Python number, as PyTorch's operators do.
    kScalar,
    kInt,
    kFloat,
    kBool,
    kString,
    kDType,
    kAny,
  };

  std::string name;
  Kind kind = Kind::kAny;
  bool optional = false;
  bool list = false;
  bool optional_items = false;
  bool takes_one_for_all = false;  // `int[2]`: one number stands for a list.
  bool keyword_only = false;
  std::optional<Arg> fallback;
};

// The parameters of an operator, in PyTorch's schema syntax with three changes:
// `abs|absolute(...)` gives several names, a name without a namespace is in
// `aten`, and `...` stands for the keywords that place a new tensor (layout,
// device and so on). Results are not listed.
class Schema {
 public:
  // Nothing if `text` is malformed.
  static std::optional<Schema> Parse(std::string_view text);

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  // -1 if there is no such parameter.
  int IndexOf(std::string_view name) const;

  // Fills `bound` with one argument for each parameter. Returns why the
  // arguments do not fit, or an empty string.
  std::string Bind(std::span<const Arg> args,
                   std::span<const NamedArg> keywords,
                   std::vector<Arg>& bound) const;

 private:
  std::vector<std::string> names_;
  std::vector<Parameter> parameters_;
};

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_SCHEMA_H_
