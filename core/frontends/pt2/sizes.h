#ifndef FERRY_CORE_FRONTENDS_PT2_SIZES_H_
#define FERRY_CORE_FRONTENDS_PT2_SIZES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/io/json.h"
#include "ferry/core/ir/program.h"

namespace ferry::pt2 {

// kUnknown for a code that Ferry does not know.
DType DTypeOfCode(const Json& code);

// The code of the one layout that is supported.
inline constexpr int64_t kStridedLayout = 7, kCooLayout = 1;

// Translates the file's symbols, such as `s77`, into a program's.
class Sizes {
 public:
  explicit Sizes(Program& program) : program_(program) {}

  struct Input {
    std::string name;
    std::vector<Json> sizes;
    bool is_number = false;  // Then its value is its one size.
  };
  // Declares each symbol of the inputs, named after the axis it first occurs
  // in.
  absl::Status Declare(const std::vector<Input>& inputs,
                       const Json& range_constraints);
  // Reads conditions such as `L['x'].size()[2] >= 3`, once the inputs exist,
  // and completes the ranges.
  void AddGuards(const Json& guards_code);
  // Once the graph is read: `n // 2 != 1` is PyTorch's own guard against a size
  // of 1 only if a tensor has such a size. Otherwise the model asked, and this
  // declares it.
  void DeclareBranchGuards();

  // Invalid if it depends on anything but the inputs' sizes.
  Expr SizeOf(const Json& size);
  Type TypeOf(const Json& tensor_meta);
  // The value of a size or a stride where no symbol is 0 or 1.
  std::optional<int64_t> TypicalValue(const Json& size) const;

 private:
  void DeclareOne(const std::string& symbol, std::string name,
                  const Expr& example, const Json& range);
  void DeclareMinimums();
  Expr Renamed(const Expr& expr) const;
  // The size that `code` starts with, which is removed from it.
  Expr ConsumeInputSize(std::string_view& code) const;

  Program& program_;
  std::map<std::string, Expr> symbols_;
  // The recorded lower bounds above 2. Only smaller ones can imply one.
  std::multimap<int64_t, Expr> minimums_;
  absl::flat_hash_map<std::string_view, Expr> parsed_;
};

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_SIZES_H_
