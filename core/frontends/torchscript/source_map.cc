#include "ferry/core/frontends/torchscript/source_map.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ferry/core/io/pickle.h"

namespace ferry::torchscript {
namespace {

constexpr size_t kMaxLineLength = 200;
// Each node of the graph may hold a copy of the name.
constexpr size_t kMaxFileNameLength = 1000;
// Bounds the text that a small file can have scanned by repeating references.
constexpr size_t kMaxScanned = size_t{1} << 28;

bool IsLibrary(std::string_view file) {
  return absl::StrContains(file, "/torch/") ||
         absl::StrContains(file, "\\torch\\") || file.starts_with("torch/") ||
         file.starts_with('<');
}

std::string Trimmed(std::string_view line) {
  return std::string(
      absl::StripAsciiWhitespace(line).substr(0, kMaxLineLength));
}

// A trace records a stack, innermost first, of lines like `net.py(7): forward`.
std::optional<Location> AsFrame(std::string_view line) {
  const size_t close = line.rfind("): "), open = line.rfind('(', close);
  int number = 0;
  if (close == std::string_view::npos || open == std::string_view::npos ||
      !absl::SimpleAtoi(line.substr(open + 1, close - open - 1), &number)) {
    return std::nullopt;
  }
  return Location{
      .file = std::string(line.substr(0, std::min(open, kMaxFileNameLength))),
      .line = number};
}

// Newer files hold indices into a table of strings where older ones hold text.
class Strings {
 public:
  explicit Strings(const PickleValue* table) : table_(table) {}

  std::string_view Of(const PickleValue& value) {
    std::string_view text = value.text;
    if (table_ != nullptr && value.kind == PickleValue::Kind::kInt &&
        static_cast<size_t>(value.integer) < table_->items.size()) {
      text = table_->items[value.integer]->text;
    }
    scanned_ += text.size() + 1;
    return exhausted() ? "" : text;
  }

  std::vector<std::string_view> LinesOf(const PickleValue& source) {
    if (table_ == nullptr) return absl::StrSplit(Of(source), AfterNewline());
    std::vector<std::string_view> lines;
    lines.reserve(source.items.size());
    for (const PickleValue* line : source.items) lines.push_back(Of(*line));
    return lines;
  }

  bool exhausted() const { return scanned_ > kMaxScanned; }

 private:
  // A delimiter that leaves the newline in its line.
  struct AfterNewline {
    std::string_view Find(std::string_view text, size_t from) const {
      const size_t end = text.find('\n', from);
      return text.substr(end == std::string_view::npos ? text.size() : end + 1,
                         0);
    }
  };

  const PickleValue* table_;
  size_t scanned_ = 0;
};

// A range is ((text, file, first line), start, end).
Location LocationOf(const PickleValue& range, Strings& strings) {
  if (range.items.size() < 2 || range.items[0]->items.size() < 3) return {};
  const std::vector<PickleValue*>& source = range.items[0]->items;
  const std::vector<std::string_view> lines = strings.LinesOf(*source[0]);
  if (std::optional<Location> first = AsFrame(lines.empty() ? "" : lines[0])) {
    for (const std::string_view line : lines) {
      if (IsLibrary(line)) continue;
      if (std::optional<Location> frame = AsFrame(line)) return *frame;
    }
    return *first;
  }
  const std::string_view file =
      strings.Of(*source[1]).substr(0, kMaxFileNameLength);
  int64_t number = std::clamp<int64_t>(source[2]->integer, 0, 1 << 30);
  int64_t start = std::max<int64_t>(range.items[1]->integer, 0);
  for (const std::string_view line : lines) {
    if (start < std::ssize(line)) {
      return {std::string(file), static_cast<int>(number), Trimmed(line)};
    }
    start -= std::ssize(line);
    ++number;
  }
  return {};
}

}  // namespace

SourceMap::SourceMap(std::string file, std::string_view text,
                     std::string_view debug)
    : file_(std::move(file)), text_(text), line_starts_({0}) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n') line_starts_.push_back(i + 1);
  }
  size_t question = 0;
  for (const size_t start : line_starts_) {
    const std::string_view line =
        text.substr(start, text.find('\n', start) - start);
    if (absl::StrContains(line, "is_grad_enabled(")) question = start;
    if (absl::StrContains(line, "_nested_tensor_from_mask("))
      nesting_lines_.insert(question);
  }
  ReadDebugInfo(debug);
}

void SourceMap::ReadDebugInfo(std::string_view debug) {
  const absl::StatusOr<Pickle> pickle = ReadPickle(debug, {});
  if (!pickle.ok()) return;
  const std::vector<PickleValue*>& top = pickle->root->items;
  const bool has_table =
      top.size() == 3 && top[0]->text == "FORMAT_WITH_STRING_TABLE";
  predates_string_table_ = !has_table;
  Strings strings(has_table ? top[1] : nullptr);
  for (const PickleValue* entry : has_table ? top[2]->items : top) {
    if (entry->items.size() < 2 || strings.exhausted()) break;
    ranges_[entry->items[0]->integer] = LocationOf(*entry->items[1], strings);
  }
}

SourceMap::Place SourceMap::At(size_t offset) const {
  const auto next = std::ranges::upper_bound(line_starts_, offset);
  const std::string_view rest = text_.substr(next[-1], 4 * kMaxLineLength);
  Place place = {{file_, static_cast<int>(next - line_starts_.begin())}};
  if (const auto later = ranges_.upper_bound(offset);
      later != ranges_.begin() && !std::prev(later)->second.file.empty()) {
    place.location = std::prev(later)->second;
  }
  // A trace keeps no Python text, but its own line shows the frozen literals.
  if (place.location.code.empty()) {
    place.location.code = Trimmed(rest.substr(0, rest.find('\n')));
  }
  place.in_library = IsLibrary(place.location.file);
  place.in_stock_layer = absl::StrContains(place.location.file, "torch/nn/") ||
                         absl::StrContains(place.location.file, "torch\\nn\\");
  place.decides_nesting = nesting_lines_.contains(next[-1]);
  return place;
}

}  // namespace ferry::torchscript
