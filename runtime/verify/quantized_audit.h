#ifndef FERRY_RUNTIME_VERIFY_QUANTIZED_AUDIT_H_
#define FERRY_RUNTIME_VERIFY_QUANTIZED_AUDIT_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ferry/core/eval/apply.h"
#include "ferry/runtime/verify/quantized_weights.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// Compares the quantized weights of an export with those that the source reads,
// block by block. They correspond by content, in whatever form each is stored.
class QuantizedAudit {
 public:
  explicit QuantizedAudit(ModelFile& file);

  void See(const Node& primitive, const eval::Invocation& call);

  // A weight that is one of the source's but for some blocks, if any is. One
  // that is scaled throughout counts only if `outputs_differ`, as an exporter
  // may have moved a factor into it.
  std::optional<Divergence> Difference(bool outputs_differ) const;
  // Whether this initializer is a part of a weight that has been found equal.
  bool Covers(const std::string& name) const { return equal_.contains(name); }
  // The tables without a counterpart, each with its number of elements.
  std::vector<std::pair<std::string, int64_t>> UnmatchedTables() const;

 private:
  struct Entry {
    QuantizedWeight weight;
    std::vector<QuantizedMatrix::Element> samples;
    bool matched = false;
    // Of the nearest counterpart, if that differs.
    int64_t differing = 0;
    bool only_rescaled = false;
    Divergence divergence;
  };

  void Match(Entry& entry, const QuantizedMatrix& source,
             const std::vector<QuantizedMatrix::Element>& samples,
             const Node& reader);

  std::vector<Entry> entries_;
  std::set<std::string> equal_;
  // The stored codes and scales of the source that have been compared.
  std::set<std::pair<const char*, const char*>> seen_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_QUANTIZED_AUDIT_H_
