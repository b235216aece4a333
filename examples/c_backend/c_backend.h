#ifndef FERRY_EXAMPLES_C_BACKEND_C_BACKEND_H_
#define FERRY_EXAMPLES_C_BACKEND_C_BACKEND_H_

// A backend that writes a small perceptron as a C function, with its weights in
// a second file.

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "ferry/ferry.h"

namespace ferry::examples {

// Writes: void model(const float* weights, long SIZE..., const float* INPUT...,
// float* OUTPUT...)
class CWriter {
 public:
  explicit CWriter(OutputFiles& files) : files_(files) {}

  absl::Status Write(const Program& program) {
    std::vector<std::string> parameters = {"const float* weights"};
    for (const SymbolInfo& size : program.sizes.symbols())
      parameters.push_back("long n_" + size.name);
    for (const auto& input : program.graph.params) {
      if (!IsPlain(*input))
        return Refuse("the input " + input->type.ToString(), nullptr);
      parameters.push_back("const float* " + Name(input.get()));
    }
    for (const auto& node : program.graph.nodes) {
      if (absl::Status status = WriteNode(*node); !status.ok()) return status;
    }
    for (const Value* result : program.graph.results) {
      const std::string output = absl::StrCat("output", parameters.size());
      parameters.push_back("float* " + output);
      Line("memcpy($0, $1, sizeof(float) * $2);", output, Name(result),
           Count(result));
    }
    files_.Append(absl::StrCat(
        "#include <stdlib.h>\n#include <string.h>\n\nvoid model(",
        absl::StrJoin(parameters, ", "), ") {\n", body_, cleanup_, "}\n"));
    return absl::OkStatus();
  }

 private:
  absl::Status WriteNode(const Node& node) {
    if (node.outputs.size() != 1 || !IsPlain(*node.output()))
      return Refuse(node.op, node.location);
    const Value *y = node.output(), *x = ArgumentOf(node, "self").value();
    if (const HostTensor* weight = y->constant()) {
      Line("const float* $0 = weights + $1;", Name(y), weight_count_);
      files_.Append(weight->Dense().bytes().view(), ".weights");
      weight_count_ += weight->numel();
    } else if (node.Is("ferry::view") || node.Is("ferry::copy")) {
      Line("const float* $0 = $1;", Name(y), Name(x));
    } else if (node.Is("aten::relu")) {
      ForEachElement(y);
      Line("  $0[i] = $1[i] < 0 ? 0 : $1[i];", Name(y), Name(x));
    } else if (node.Is("ferry::linear")) {
      const Value *weight = ArgumentOf(node, "weight").value(),
                  *bias = ArgumentOf(node, "bias").value();
      const std::string width = Size(y->shape()[1]),
                        depth = Size(x->shape()[1]);
      ForEachElement(y);
      Line("{ $0[i] = $1;", Name(y),
           bias ? absl::StrCat(Name(bias), "[i % ", width, "]") : "0");
      Line(
          "  for (long k = 0; k < $4; ++k) $0[i] += $1[i / $3 * $4 + k] * $2[i "
          "% $3 * $4 + k]; }",
          Name(y), Name(x), Name(weight), width, depth);
    } else {
      return Refuse(node.op, node.location);
    }
    return absl::OkStatus();
  }

  static absl::Status Refuse(const std::string& what,
                             const LocationPtr& location) {
    return absl::UnimplementedError(
        absl::StrCat("the C backend cannot write ", what, Cite(location)));
  }

  // Whether it is of floats, with a number or a name for each size.
  static bool IsPlain(const Value& value) {
    bool plain = value.dtype() == DType::kF32;
    for (const Expr& size : value.shape())
      plain &= size.is_constant() || size.AsSymbol() != nullptr;
    return plain;
  }

  static std::string Size(const Expr& size) {
    return (size.is_constant() ? "" : "n_") + size.ToString();
  }

  static std::string Count(const Value* value) {
    std::string count = "1";
    for (const Expr& size : value->shape()) count += " * " + Size(size);
    return count;
  }

  std::string Name(const Value* value) {
    return absl::StrCat(
        "v", numbers_.try_emplace(value, numbers_.size()).first->second);
  }

  void ForEachElement(const Value* y) {
    Line("float* $0 = malloc(sizeof(float) * $1);", Name(y), Count(y));
    Line("for (long i = 0; i < $0; ++i)", Count(y));
    absl::StrAppend(&cleanup_, "  free(", Name(y), ");\n");
  }

  void Line(std::string_view format, const auto&... parts) {
    absl::StrAppend(&body_, "  ", absl::Substitute(format, parts...), "\n");
  }

  OutputFiles& files_;
  std::map<const Value*, size_t> numbers_;
  std::string body_, cleanup_;
  int64_t weight_count_ = 0;
};

class CBackend : public FileBackend {
 public:
  std::string_view name() const override { return "c"; }
  std::vector<std::string> companions() const override { return {".weights"}; }

  absl::StatusOr<Primitives> Convert(
      const Program& source, const BackendOptions& options) const override {
    return Prepare(source, SizePolicy::kProve, options);
  }
  absl::Status Write(const Program& primitives,
                     OutputFiles& files) const override {
    return CWriter(files).Write(primitives);
  }
};

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_C_BACKEND_C_BACKEND_H_
