#ifndef FERRY_RUNTIME_VERIFY_SIZE_SPACE_H_
#define FERRY_RUNTIME_VERIFY_SIZE_SPACE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ferry/core/ir/bindings.h"
#include "ferry/runtime/verify/pairing.h"

namespace ferry::verify {

// The input sizes that both the source and the export declare.
class SizeSpace {
 public:
  SizeSpace(const Pairing& pairing, std::span<const HostTensor> example);

  // The example's sizes, as far as the export allows them.
  const Bindings& base() const { return base_; }
  // Each size in turn at its smallest, all at their smallest, and all at
  // distinct odd values beyond the example's.
  std::vector<Bindings> Usual() const;
  // Ever larger ones, to reach a branch that depends on a size.
  std::vector<Bindings> Larger() const;

  int64_t Of(const Expr& size, const Bindings& point) const;
  // The axes that `Usual` does not vary although one side declares them
  // dynamic.
  std::vector<std::string> Gaps() const;

 private:
  void AdoptExport();
  bool Admits(const Bindings& point) const;
  // Moves `symbol` to the first admitted value from `from` to `to`, in either
  // direction, that is `wanted`. Returns whether there is one.
  bool Move(Bindings& point, const std::string& symbol, int64_t from,
            int64_t to,
            const std::function<bool(int64_t)>& wanted = nullptr) const;

  const Pairing& pairing_;
  ShapeEnv sizes_;
  Bindings base_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_SIZE_SPACE_H_
