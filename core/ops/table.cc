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
constexpr std::span<const OpDef> (*kFamilies[])() = {
    ElementwisePrimitives,
    LayoutPrimitives,
    NetworkPrimitives,
    SelectionPrimitives,
    ActivationOps,
    ArithmeticOps,
    AttentionOps,
    ComparisonOps,
    ConversionOps,
    ConvolutionOps,
    CreationOps,
    IndexingOps,
    JoiningOps,
    LossOps,
    MatrixOps,
    NormalizationOps,
    PaddingOps,
    PoolingOps,
    PythonOps,
    RandomOps,
    RecurrentOps,
    ReductionOps,
    ResamplingOps,
    ScatterOps,
    SortingOps,
    SpecialOps,
    StatisticsOps,
    ViewOps,
};

class Table {
 public:
  Table() {
    for (const auto family : kFamilies) {
      for (const OpDef& def : family()) {
        // A malformed schema gives a row without names, which a test reports.
        rows_.push_back({&def, Schema::Parse(def.schema).value_or(Schema())});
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
  if (const auto rows = table.Find(name); !rows.empty()) return {rows};
  if (absl::ConsumePrefix(&name, "__i")) {
    return {table.Find(absl::StrCat("__", name)), true};
  }
  if (absl::ConsumeSuffix(&name, "_")) return {table.Find(name), true};
  return {};
}

const std::vector<Operator>& AllOperators() { return TheTable().rows(); }

}  // namespace ferry::ops
