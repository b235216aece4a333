#ifndef FERRY_RUNTIME_VERIFY_WEIGHTS_H_
#define FERRY_RUNTIME_VERIFY_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ferry/core/eval/apply.h"
#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/quantized_audit.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// Verification avoids holding this many weights in memory twice, or for longer
// than it must.
inline constexpr int64_t kHugeWeights = 1 << 25;

// Compares the tensors that the export stores with the source's, element by
// element. Trials alone would miss an embedding row that no input reads, or an
// expert that none chooses.
//
// They correspond by content, as exporters rename, transpose and round them,
// and fold batch normalization into them.
class WeightAudit {
 public:
  // Compares with the source's own weights. `pairing` must outlive this.
  explicit WeightAudit(const Pairing& pairing);

  // Compares those that remain with the operands of a primitive of the source,
  // as the exporter may have computed them from its weights.
  void See(const Node& primitive, const eval::Invocation& call);

  // A weight that is one of the source's but for some elements, if any is.
  std::optional<Divergence> Difference() const;
  // The tables without a counterpart, of which trials may read only a part.
  std::vector<std::string> UnmatchedTables() const;
  const QuantizedAudit& quantized() const { return quantized_; }
  int64_t matched_elements() const { return matched_elements_; }

 private:
  struct Weight {
    std::string name;
    HostTensor tensor;
    std::string reader, reader_op;
    bool is_table = false;
    bool may_be_normalized = false;
    bool matched = false;
    // Of the nearest counterpart, if that differs.
    int64_t differing = 0;
    std::string detail;
  };

  static void Match(Weight& weight, const HostTensor& candidate, bool computed);
  void NoteMatch(const Weight& weight);

  QuantizedAudit quantized_;
  std::set<std::string> matched_tables_;
  std::multimap<int64_t, Weight> unmatched_;  // By their number of elements.
  int64_t matched_elements_ = 0;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_WEIGHTS_H_
