#include "ferry/core/frontends/inputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/passes/dynamic_axes.h"

namespace ferry {
namespace {

// What the options say about one input.
struct GivenInput {
  std::string name;
  const InputSpec* spec = nullptr;
  std::optional<HostTensor> example;
};

absl::StatusOr<std::vector<GivenInput>> Match(
    const std::vector<std::string>& names, const LoadOptions& options) {
  std::vector<GivenInput> given;
  given.reserve(names.size());
  for (const std::string& name : names) given.push_back({name});
  if (options.examples) {
    FERRY_ASSIGN_OR_RETURN(const std::vector<NamedTensor> matched,
                           MatchTensors(*options.examples, names));
    for (size_t i = 0; i < given.size(); ++i) {
      given[i].example = matched[i].tensor;
      if (options.examples->format == TensorFile::Format::kNpz) {
        given[i].name = matched[i].name;
      }
    }
  }
  for (const bool named : {true, false}) {
    for (const InputSpec& spec : options.inputs) {
      if (spec.name.empty() == named) continue;
      const auto input =
          named ? std::ranges::find(given, spec.name, &GivenInput::name)
                : std::ranges::find(given, nullptr, &GivenInput::spec);
      if (input == given.end()) {
        return Invalid(
            named ? "there is no input named '" + spec.name + "'"
                  : "--input is given too often",
            "; the inputs are: ",
            absl::StrJoin(given, ", ",
                          [](std::string* out, const GivenInput& each) {
                            *out += each.name;
                          }));
      }
      if (std::exchange(input->spec, &spec) != nullptr) {
        return Invalid("--input is given twice for ", spec.name);
      }
    }
  }
  return given;
}

absl::Status CheckAgrees(const GivenInput& input, const Type& type,
                         std::string_view origin) {
  const InputSpec& spec = *input.spec;
  bool agrees = (spec.dtype == DType::kUnknown || spec.dtype == type.dtype) &&
                spec.sizes.size() == type.shape.size();
  for (size_t axis = 0; agrees && axis < spec.sizes.size(); ++axis) {
    const std::optional<int64_t> size = type.shape[axis].AsInt();
    agrees = !size || spec.sizes[axis].value.value_or(*size) == size;
  }
  if (agrees) return absl::OkStatus();
  return Invalid("--input does not agree with ", origin, ", where ", input.name,
                 " is ", type.ToString());
}

absl::StatusOr<Expr> DeclareSize(const InputSpec::Size& size,
                                 const std::string& fallback_name,
                                 std::optional<int64_t> example,
                                 ShapeEnv& sizes) {
  if (!size.dynamic) return Expr(*size.value);
  if (size.name.empty()) {
    return sizes.AddSymbol(
        {.name = fallback_name, .example = example, .automatic = true});
  }
  const SymbolInfo* known = sizes.Find(size.name);
  if (known == nullptr) {
    return sizes.AddSymbol(
        {.name = size.name, .example = example, .user_named = true});
  }
  if (example && known->example.value_or(*example) != example) {
    return Invalid(size.name, " is both ", *known->example, " and ", *example,
                   " in the example");
  }
  if (example) sizes.SetExample(size.name, *example);
  return Expr::Symbol(size.name);
}

// Whether a tensor can have this many axes and elements. A file may record any.
bool IsPossible(const InputSpec& spec) {
  constexpr size_t kMaxRank = 64;
  Dims known;
  known.reserve(spec.sizes.size());
  for (const InputSpec::Size& size : spec.sizes)
    known.push_back(size.value.value_or(1));
  return known.size() <= kMaxRank && CountElements(known).has_value();
}

// The examples that the user chose take precedence over recorded ones.
absl::StatusOr<Type> TypeOf(const RecordedInput& recorded,
                            const GivenInput& input,
                            const std::map<std::string, int64_t>& chosen,
                            ShapeEnv& sizes) {
  const Type base = input.example ? Type::Of(*input.example) : recorded.type;
  if (recorded.type.number) {
    if (base.rank() == 0 && (!input.spec || input.spec->sizes.empty())) {
      return recorded.type;
    }
    return Invalid(input.name, " is a number, so it takes no shape");
  }
  InputSpec spec;
  if (input.spec != nullptr) {
    spec = *input.spec;
    if (input.example) {
      FERRY_RETURN_IF_ERROR(CheckAgrees(input, base, "the example"));
    }
  } else {
    for (const Expr& size : base.shape) {
      spec.sizes.push_back({.dynamic = !size.valid(), .value = size.AsInt()});
    }
  }
  if (!IsPossible(spec)) {
    return Invalid("the shape of ", input.name, " is too large");
  }
  Type type = {spec.dtype != DType::kUnknown ? spec.dtype
               : base.known()                ? base.dtype
                                             : recorded.usual};
  for (size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    const InputSpec::Size& size = spec.sizes[axis];
    std::optional<int64_t> example = size.value;
    if (!example && base.shape.size() == spec.sizes.size() &&
        (input.example || !chosen.contains(size.name))) {
      example = base.shape[axis].AsInt();
    }
    FERRY_ASSIGN_OR_RETURN(
        type.shape.emplace_back(),
        DeclareSize(size, NameForAxis(input.name, axis), example, sizes));
  }
  return type;
}

absl::Status CheckAllTyped(std::span<const RecordedInput> inputs,
                           std::span<const GivenInput> given) {
  std::vector<std::string_view> names;
  std::string flags;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type.known() || given[i].spec || given[i].example) continue;
    names.push_back(given[i].name);
    absl::StrAppend(&flags, " --input '", given[i].name, "=", inputs[i].usual,
                    "[SIZES]'");
  }
  if (names.empty()) return absl::OkStatus();
  return Invalid("the file does not record the shape of ",
                 absl::StrJoin(names, ", "), "; add", flags,
                 "\n  SIZES is a list such as batch,3,224,224 or ?,3,?,?. "
                 "--inputs FILE gives example values instead.");
}

}  // namespace

std::vector<std::string> GivenNames(const LoadOptions& options) {
  std::vector<std::string> names;
  if (options.examples) {
    for (const NamedTensor& tensor : options.examples->tensors) {
      names.push_back(tensor.name);
    }
  } else {
    for (const InputSpec& spec : options.inputs) names.push_back(spec.name);
  }
  return names;
}

absl::Status AddInputs(std::span<const RecordedInput> inputs,
                       const LoadOptions& options, Program& program) {
  std::vector<std::string> names;
  for (const RecordedInput& input : inputs) names.push_back(input.name);
  FERRY_ASSIGN_OR_RETURN(const std::vector<GivenInput> given,
                         Match(names, options));
  FERRY_RETURN_IF_ERROR(CheckAllTyped(inputs, given));
  std::map<std::string, int64_t> chosen;
  for (const InputSpec& spec : options.inputs) {
    for (const InputSpec::Size& size : spec.sizes) {
      if (!size.name.empty() && size.value) chosen[size.name] = *size.value;
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    FERRY_ASSIGN_OR_RETURN(const Type type,
                           TypeOf(inputs[i], given[i], chosen, program.sizes));
    program.graph.AddParam(type, given[i].name);
    if (const std::optional<HostTensor>& example = given[i].example) {
      program.examples.push_back(type.number && IsArithmetic(example->dtype())
                                     ? example->Cast(type.dtype)
                                     : *example);
    }
  }
  return options.declare ? options.declare(program) : absl::OkStatus();
}

absl::Status ApplyToInputs(const LoadOptions& options, Program& program) {
  std::vector<std::string> names;
  names.reserve(program.graph.params.size());
  for (const auto& input : program.graph.params) names.push_back(input->name);
  FERRY_ASSIGN_OR_RETURN(const std::vector<GivenInput> given,
                         Match(names, options));
  if (options.examples) program.examples.clear();
  DeclaredShapes shapes;
  for (size_t i = 0; i < given.size(); ++i) {
    Value& input = *program.graph.params[i];
    input.name = given[i].name;
    if (given[i].example) program.examples.push_back(*given[i].example);
    if (given[i].spec == nullptr) continue;
    FERRY_RETURN_IF_ERROR(CheckAgrees(given[i], input.type, "the model"));
    for (int axis = 0; axis < input.rank(); ++axis) {
      const InputSpec::Size& size = given[i].spec->sizes[axis];
      shapes.axes.push_back({.input = input.name,
                             .axis = axis,
                             .size = !size.dynamic ? Expr(*size.value)
                                     : size.name.empty()
                                         ? Expr::Invalid()
                                         : Expr::Symbol(size.name),
                             .automatic = size.dynamic && size.name.empty()});
    }
  }
  if (options.examples) {
    FERRY_RETURN_IF_ERROR(WithContext(
        eval::CheckInputs(program, program.examples), options.examples->path));
  }
  FERRY_RETURN_IF_ERROR(DeclareDynamic(shapes, program));
  return options.declare ? options.declare(program) : absl::OkStatus();
}

}  // namespace ferry
