#include "ferry/core/ops/table.h"

#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Listed here because linkers drop static registrars.
constexpr std::pair<std::span<const OpDef> (*)(), std::string_view>
    kFamilies[] = {
        {ElementwisePrimitives, "Elementwise"},
        {LayoutPrimitives, "Layout"},
        {NetworkPrimitives, "Network"},
        {QuantizationPrimitives, "Quantization"},
        {QuantizedLayerPrimitives, "Quantized layers"},
        {SelectionPrimitives, "Selection"},
        {SignalPrimitives, "Signal"},
        {ActivationBackwardOps, "Gradients"},
        {ActivationOps, "Activations"},
        {ArithmeticOps, "Elementwise"},
        {AttentionOps, "Attention"},
        {AutogradOps, "Gradients"},
        {BesselOps, "Special functions"},
        {ComparisonOps, "Comparisons"},
        {ComplexOps, "Complex numbers"},
        {ConversionOps, "Conversions"},
        {ConvolutionOps, "Convolutions"},
        {CreationOps, "Creation"},
        {CumulativeOps, "Running totals"},
        {ErrorFunctionOps, "Special functions"},
        {FakeQuantizationOps, "Quantization"},
        {FourierOps, "Fourier transforms"},
        {GammaOps, "Special functions"},
        {GpuKernelOps, "GPU kernels"},
        {GroupingOps, "Grouping"},
        {IndefiniteOps, "Linear algebra"},
        {IndexBackwardOps, "Gradients"},
        {IndexingOps, "Indexing"},
        {JoiningOps, "Joining"},
        {LayerBackwardOps, "Gradients"},
        {LinearSystemOps, "Linear algebra"},
        {LossOps, "Losses"},
        {MatrixOps, "Products"},
        {MatrixFunctionOps, "Linear algebra"},
        {NormalizationOps, "Normalization"},
        {PaddingOps, "Padding"},
        {PolynomialOps, "Special functions"},
        {PoolingOps, "Pooling"},
        {PythonOps, "Numbers and checks"},
        {QuantizationOps, "Quantization"},
        {RandomOps, "Random numbers"},
        {RecurrentOps, "Recurrent layers"},
        {ReductionOps, "Reductions"},
        {RegionOps, "torchvision"},
        {RepresentationOps, "Elementwise"},
        {ResamplingOps, "Resampling"},
        {ScatterOps, "Scattering"},
        {SequenceOps, "Recurrent layers"},
        {SortingOps, "Sorting"},
        {SparseOps, "Sparse tensors"},
        {SpecialOps, "Special functions"},
        {SpectrumOps, "Linear algebra"},
        {StatisticsOps, "Statistics"},
        {TorchAoOps, "Quantization"},
        {ViewOps, "Views"},
        {StridedOps, "Views"},
        {VisionOps, "torchvision"},
};

class Table {
 public:
  Table() {
    for (const auto& [family, title] : kFamilies) {
      for (const OpDef& def : family()) {
        // A malformed schema gives a row without names, which a test reports.
        rows_.push_back(
            {&def, Schema::Parse(def.schema).value_or(Schema()), title});
      }
    }
    for (const Operator& row : rows_) {
      for (const std::string& name : row.schema.names()) {
        by_name_[absl::StripPrefix(name, "aten::")].push_back(&row);
      }
    }
  }

  const std::vector<Operator>& rows() const { return rows_; }
  std::span<const Operator* const> Find(std::string_view name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return {};
    return found->second;
  }

 private:
  std::vector<Operator> rows_;
  absl::flat_hash_map<std::string_view, std::vector<const Operator*>> by_name_;
};

const Table& TheTable() {
  static const absl::NoDestructor<Table> table;
  return *table;
}

}  // namespace

Overloads FindOperator(std::string_view name) {
  name = absl::StripPrefix(name.substr(0, name.find('.')), "aten::");
  const Table& table = TheTable();
  if (const auto rows = table.Find(name); !rows.empty()) {
    // A few in-place forms have rows of their own, which give back `self`.
    return {rows, rows[0]->def->is_view && name.ends_with('_')};
  }
  if (absl::ConsumePrefix(&name, "__i")) {
    return {table.Find(absl::StrCat("__", name)), true};
  }
  if (absl::ConsumeSuffix(&name, "_")) return {table.Find(name), true};
  if (absl::ConsumeSuffix(&name, "_copy")) {
    const auto rows = table.Find(name);
    if (!rows.empty() && rows[0]->def->is_view)
      return {.rows = rows, .copies = true};
  }
  return {};
}

const Operator* FindPrimitive(std::string_view name) {
  for (const Operator* row : FindOperator(name).rows) {
    if (row->def->infer != nullptr) return row;
  }
  return nullptr;
}

const Arg& NamedArgument(const Node& primitive, std::string_view name) {
  const Operator* row = FindPrimitive(primitive.op);
  const int index = row != nullptr ? row->schema.IndexOf(name) : -1;
  return index >= 0 ? primitive.arg(index) : primitive.attr(name);
}

const std::vector<Operator>& AllOperators() { return TheTable().rows(); }

}  // namespace ferry::ops
