#ifndef FERRY_RUNTIME_VERIFY_SIZE_SPACE_H_
#define FERRY_RUNTIME_VERIFY_SIZE_SPACE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "ferry/core/ir/bindings.h"
#include "ferry/runtime/verify/pairing.h"

namespace ferry::verify {

// The input sizes that both the source and the export declare. A point gives a
// value to each symbol.
class SizeSpace {
 public:
  // Sizes that are equal in the example may have to be, without saying so.
  // These say which of them move together.
  enum class EqualSizes : uint8_t { kNone, kSameAxis, kAll };

  SizeSpace(const Pairing& pairing, std::span<const HostTensor> example);

  // The example's sizes, as far as the export allows them.
  const Bindings& base() const { return base_; }
  void Tie(EqualSizes ties);
  // One symbol for each group that moves together.
  const std::vector<std::string>& leaders() const { return leaders_; }

  // `point` with the symbol at the first admitted value from `from` to `to`, in
  // either direction. Nothing if there is none nearby.
  std::optional<Bindings> Moved(Bindings point, const std::string& symbol,
                                int64_t from, int64_t to) const;
  // The same at its highest admitted value. Nothing if it has no bound.
  std::optional<Bindings> Highest(const Bindings& point,
                                  const std::string& symbol) const;
  // Each size at its smallest value from `floor` on.
  Bindings Smallest(int64_t floor) const;
  // Each size at another odd value than the others and the example have, as far
  // as it can be: the first from `from` on, or else from the example's.
  Bindings Distinct(std::optional<int64_t> from) const;

  // For a condition such as batch <= 1 or past <= 0: a point like `near` for
  // each part, at which only that part holds.
  std::vector<Bindings> Alternatives(const Bindings& near) const;

  int64_t Of(const Expr& size, const Bindings& point) const;
  // "batch=1, seq=7", shortened if there are many.
  std::string Label(const Bindings& point, const std::string& first = "") const;
  // The axes that have one size at all these points although one side declares
  // them dynamic; one line for each reason.
  std::vector<std::string> Gaps(std::span<const Bindings> points) const;

 private:
  using GroupKey = std::tuple<std::string, int64_t, int>;

  void AdoptExport();
  GroupKey GroupOf(const std::string& symbol) const;
  // As `Moved`, in place, and only to a value that is `wanted`.
  bool Move(Bindings& point, const std::string& symbol, int64_t from,
            int64_t to,
            const std::function<bool(int64_t)>& wanted = nullptr) const;
  bool Repair(Bindings& point, int64_t shift, Bindings& undo) const;

  const Pairing& pairing_;
  ShapeEnv sizes_;
  Bindings base_;
  std::map<std::string, int> axes_;  // Where each symbol first occurs.
  EqualSizes ties_ = EqualSizes::kNone;
  std::map<GroupKey, std::vector<std::string>> groups_;
  std::vector<std::string> leaders_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_SIZE_SPACE_H_
