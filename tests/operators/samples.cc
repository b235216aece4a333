#include "ferry/tests/operators/samples.h"

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/passes/builder_status.h"

namespace ferry::operator_tests {
namespace {

// A tensor as a sample writes it.
struct Literal {
  Dims RealShape() const {
    Dims real = shape;
    if (IsComplex(dtype)) real.push_back(2);
    return real;
  }
  std::string ToString() const {
    return absl::StrCat(dtype, "[", absl::StrJoin(shape, ","), "]{", elements,
                        "}");
  }

  DType dtype = DType::kUnknown;
  Dims shape;
  std::string elements;
};

// The text, with `replace(literal)` in the place of each tensor.
std::string MapLiterals(std::string_view text,
                        const std::function<std::string(Literal)>& replace) {
  std::string mapped;
  for (size_t open = text.find('['); open != std::string_view::npos;
       open = text.find('[')) {
    size_t start = open, end = text.find(']', open) + 1;
    while (start > 0 && absl::ascii_isalnum(text[start - 1])) --start;
    const std::optional<DType> dtype =
        DTypeFromName(text.substr(start, open - start));
    if (!dtype) {
      absl::StrAppend(&mapped, text.substr(0, open + 1));
      text.remove_prefix(open + 1);
      continue;
    }
    Literal literal = {*dtype};
    for (const auto size : absl::StrSplit(text.substr(open + 1, end - open - 2),
                                          ',', absl::SkipEmpty()))
      literal.shape.push_back(std::stoll(std::string(size)));
    if (text.substr(end).starts_with('{')) {
      const size_t close = text.find('}', end);
      literal.elements = text.substr(end + 1, close - end - 1);
      end = close + 1;
    }
    absl::StrAppend(&mapped, text.substr(0, start), replace(literal));
    text.remove_prefix(end);
  }
  return absl::StrCat(mapped, text);
}

// Floats lie within (-2, 2) and are exact in every float type. They are neither
// 0 nor, as far as they last, equal, so that no result hangs on a tie.
std::string Seeded(const Literal& literal, std::mt19937& bits) {
  std::vector<double> elements(*CountElements(literal.RealShape())), unused;
  for (double& element : elements) {
    if (literal.dtype == DType::kBool || IsInteger(literal.dtype)) {
      const int count = literal.dtype == DType::kBool ? 2 : 9;
      const int lowest = LowestInteger(literal.dtype) < 0 ? -4 : 0;
      element = static_cast<int>(bits() % count) + lowest;
      continue;
    }
    if (unused.empty()) {
      for (int i = 1; i < 64; ++i)
        unused.insert(unused.end(), {i / 32.0, -i / 32.0});
    }
    std::swap(unused[bits() % unused.size()], unused.back());
    element = unused.back();
    unused.pop_back();
  }
  return absl::StrJoin(elements, ",");
}

absl::StatusOr<HostTensor> TensorOf(const Literal& literal) {
  const Literal real = {ops::PartType(literal.dtype), literal.RealShape(),
                        literal.elements};
  FERRY_ASSIGN_OR_RETURN(const Program program,
                         ParseProgram("graph() { %x = constant(" +
                                      real.ToString() + ") return %x }"));
  return *program.graph.results[0]->constant();
}

// What the last node of the program gives: a value, a number or None for each
// result. `scratch` holds the values.
absl::StatusOr<std::vector<Arg>> ResultsOf(const Program& program,
                                           Program& scratch) {
  ops::Builder builder(scratch);
  Node call = {.args = program.graph.nodes.back()->args,
               .attrs = program.graph.nodes.back()->attrs};
  call.ReplaceOperands([&](const Value* operand) {
    return scratch.graph.AddParam(operand->type);
  });
  const Arg results =
      builder.Apply(program.graph.nodes.back()->op, call.args, call.attrs);
  FERRY_RETURN_IF_ERROR(StatusOf(builder));
  if (results.is_list())
    return std::vector(results.items().begin(), results.items().end());
  return std::vector<Arg>(results.is_none() ? 0 : 1, results);
}

void MakeDynamic(Program& program) {
  std::map<int64_t, Expr> sizes;
  for (const auto& input : program.graph.params) {
    for (Expr& size : input->type.shape) {
      const int64_t length = size.offset();
      if (length < 2) continue;
      if (!sizes.contains(length)) {
        sizes[length] =
            program.sizes.AddSymbol({.name = absl::StrCat("n", length),
                                     .example = length,
                                     .automatic = true});
      }
      size = sizes[length];
    }
  }
  for (const auto& node : program.graph.nodes) {
    for (const auto& output : node->outputs) output->type = {};
  }
}

}  // namespace

std::string Sample::FullArguments() const {
  const std::string call = Call();
  std::seed_seq seed(call.begin(), call.end());
  std::mt19937 bits(seed);
  return MapLiterals(arguments, [&](Literal literal) {
    if (literal.elements.empty()) literal.elements = Seeded(literal, bits);
    return literal.ToString();
  });
}

absl::StatusOr<Program> Sample::ToProgram(bool dynamic,
                                          std::vector<bool>* given) const {
  FERRY_ASSIGN_OR_RETURN(std::vector<HostTensor> examples,
                         ParseTensors(FullCall()));
  std::vector<std::string> params;
  std::string body;
  const std::string call = MapLiterals(Call(), [&](const Literal& literal) {
    const std::string name = absl::StrCat("%x", params.size());
    params.push_back(name + ": " +
                     Type::Of(examples[params.size()]).ToString());
    if (!IsComplex(literal.dtype)) return std::string(name);
    absl::StrAppend(&body, name, "c: ",
                    Type{literal.dtype, ShapeOf(literal.shape)}.ToString(),
                    " = aten::view_as_complex(", name, ")\n");
    return name + "c";
  });
  const std::string head =
      absl::StrCat("graph(", absl::StrJoin(params, ", "), ") {\n", body);

  FERRY_ASSIGN_OR_RETURN(const Program bare,
                         ParseProgram(head + call + " return }"));
  Program scratch;
  FERRY_ASSIGN_OR_RETURN(const std::vector<Arg> results,
                         ResultsOf(bare, scratch));
  std::vector<std::string> outputs, returned;
  std::string tail;
  for (const Arg& result : results) {
    std::string name = outputs.emplace_back(absl::StrCat("%y", outputs.size()));
    if (given != nullptr) given->push_back(!result.is_none());
    if (ops::HasComplex({&result, 1})) {
      absl::StrAppend(&tail, name, "r = aten::view_as_real(", name, ")\n");
      name += "r";
    }
    if (!result.is_none()) returned.push_back(name);
  }
  FERRY_ASSIGN_OR_RETURN(
      Program program,
      ParseProgram(absl::StrCat(
          head, absl::StrJoin(outputs, ", "), outputs.empty() ? "" : " = ",
          call, "\n", tail, "return ", absl::StrJoin(returned, ", "), "}")));
  program.examples = std::move(examples);
  if (dynamic) MakeDynamic(program);
  return program;
}

// "name: " before a sample picks another name of the row, or a derived form.
std::vector<Sample> SamplesOf(const ops::Operator& row) {
  std::vector<Sample> samples;
  for (std::string_view text :
       absl::StrSplit(row.def->samples, "; ", absl::SkipEmpty())) {
    std::string op = row.schema.names().at(0);
    if (const size_t colon = text.find(": "); colon != std::string_view::npos) {
      op = absl::StrCat(op.substr(0, op.find("::") + 2), text.substr(0, colon));
      text.remove_prefix(colon + 2);
    }
    samples.push_back({op, std::string(text)});
  }
  return samples;
}

const std::vector<Sample>& AllSamples() {
  static const absl::NoDestructor all([] {
    std::vector<Sample> samples;
    for (const ops::Operator& row : ops::AllOperators())
      std::ranges::move(SamplesOf(row), std::back_inserter(samples));
    return samples;
  }());
  return *all;
}

absl::StatusOr<std::vector<HostTensor>> ParseTensors(std::string_view text) {
  std::vector<Literal> literals;
  MapLiterals(text, [&](Literal literal) {
    literals.push_back(std::move(literal));
    return "";
  });
  std::vector<HostTensor> tensors(literals.size());
  for (size_t i = 0; i < literals.size(); ++i) {
    FERRY_ASSIGN_OR_RETURN(tensors[i], TensorOf(literals[i]));
  }
  return tensors;
}

int OpsetNamedBy(const absl::Status& refusal) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(refusal.message(), "needs opset ");
  int opset = 0;
  return parts.size() > 1 && absl::SimpleAtoi(parts[1].substr(0, 2), &opset)
             ? opset
             : 0;
}

}  // namespace ferry::operator_tests
