#include "ferry/core/io/pickle.h"

#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/io/pickle_globals.h"

namespace ferry {
namespace {

using Kind = PickleValue::Kind;

// The state dict of a large model has a few hundred thousand.
constexpr size_t kMaxValues = 4'000'000;

// Python's stack machine for protocols 2 to 4. The first error sticks.
class Unpickler {
 public:
  Unpickler(std::string_view data, const PickleOptions& options)
      : rest_(data), options_(options) {}

  absl::StatusOr<Pickle> Run() && {
    const size_t available = rest_.size();
    while (status_.ok() && pickle_.root == nullptr) {
      Step(static_cast<unsigned char>(Unsigned(1)));
      if (pickle_.values.size() + stack_.size() + marks_.size() > kMaxValues)
        Fail("has too many values");
    }
    if (!status_.ok()) return status_;
    pickle_.size = available - rest_.size();
    return std::move(pickle_);
  }

 private:
  void Step(unsigned char opcode) {
    switch (opcode) {
      case 0x80:
        Take(1);
        break;  // PROTO
      case 0x95:
        Take(8);
        break;  // FRAME
      case '.':
        pickle_.root = &Pop();
        break;
      case '(':
        marks_.push_back(stack_.size());
        break;
      case 'N':
        Push(Kind::kNone);
        break;
      case 0x88:
        Push(Kind::kBool).integer = 1;
        break;
      case 0x89:
        Push(Kind::kBool);
        break;
      case 'K':
        Push(Kind::kInt).integer = Unsigned(1);
        break;
      case 'M':
        Push(Kind::kInt).integer = Unsigned(2);
        break;
      case 'J':
        Push(Kind::kInt).integer = Signed(4);
        break;
      case 0x8a:
        Push(Kind::kInt).integer = Signed(Unsigned(1));
        break;
      case 'G':
        Push(Kind::kFloat).real =
            std::bit_cast<double>(__builtin_bswap64(Unsigned(8)));
        break;
      case 'X':
      case 'B':
      case 'T':
        Push(Kind::kString).text = Take(Unsigned(4));
        break;
      case 0x8c:
      case 'C':
      case 'U':
        Push(Kind::kString).text = Take(Unsigned(1));
        break;
      case ')':
        Push(Kind::kTuple);
        break;
      case ']':
        Push(Kind::kList);
        break;
      case '}':
        Push(Kind::kDict);
        break;
      case 't':
        PushTuple(Marked());
        break;
      case 0x85:
      case 0x86:
      case 0x87:
        PushTuple(opcode - 0x84);
        break;
      case 'a':
      case 'b':
        Extend(1);
        break;  // APPEND, BUILD
      case 's':
        Extend(2);
        break;
      case 'e':
      case 'u':
        Extend(Marked());
        break;
      case 'q':
        memo_[Unsigned(1)] = &Top();
        break;
      case 'r':
        memo_[Unsigned(4)] = &Top();
        break;
      case 0x94:
        memo_.try_emplace(memo_.size(), &Top());
        break;
      case 'h':
        Recall(Unsigned(1));
        break;
      case 'j':
        Recall(Unsigned(4));
        break;
      case 'c': {
        const std::string_view module = Line();
        PushGlobal(module, Line());
        break;
      }
      case 0x93: {
        const std::string& name = Pop().text;
        PushGlobal(Pop().text, name);
        break;
      }
      case 'R':
        Construct(/*calls=*/true);
        break;
      case 0x81:
        Construct(/*calls=*/false);
        break;
      case 'Q': {
        const PickleValue& id = Pop();
        status_.Update(LoadStorage(id, options_, Push(Kind::kNone)));
        break;
      }
      default:
        Fail(absl::StrCat("has the unknown opcode ", static_cast<int>(opcode)));
    }
  }

  bool AllowsClass(std::string_view name) const {
    return options_.allows_class && options_.allows_class(name) &&
           !CheckGlobal(name).ok();
  }

  void PushGlobal(std::string_view module, std::string_view name) {
    const std::string dotted = absl::StrCat(module, ".", name);
    if (!AllowsClass(dotted)) status_.Update(CheckGlobal(dotted));
    PickleValue& global = Push(Kind::kGlobal);
    global.text = dotted;
    CountCopy(global);
  }

  void Construct(bool calls) {
    PickleValue& args = Pop();
    const PickleValue& global = Pop();
    PickleValue& result = Push(Kind::kNone);
    if (calls && options_.has_enums && AllowsClass(global.text)) {
      // TorchScript gives an enum's value bare, not in a tuple.
      result = {.kind = Kind::kRecord, .text = global.text, .items = {&args}};
    } else if (global.kind != Kind::kGlobal || args.kind != Kind::kTuple) {
      Fail("calls something that is not a global");
    } else if (!calls && AllowsClass(global.text)) {
      result = {
          .kind = Kind::kRecord, .text = global.text, .items = args.items};
    } else {
      status_.Update(ApplyGlobal(global.text, args, result));
    }
    CountCopy(result);
  }

  // Through the memo, a few bytes can ask for a copy of any earlier value.
  void CountCopy(const PickleValue& copy) {
    copied_ += copy.items.size() + copy.text.size() / 64;
    if (copied_ > kMaxValues) Fail("has too many values");
  }

  // Moves the top `count` values into the container below them. The state of a
  // dict, such as the `_metadata` of a state dict, is dropped.
  void Extend(size_t count) {
    const std::vector<PickleValue*> items = PopMany(count);
    PickleValue& container = Top();
    if (container.kind == Kind::kDict && count % 2 != 0) return;
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void PushTuple(size_t count) {
    std::vector<PickleValue*> items = PopMany(count);
    Push(Kind::kTuple).items = std::move(items);
  }

  void Recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end())
      return Fail("refers to a value that it never stored");
    stack_.push_back(found->second);
  }

  PickleValue& Push(Kind kind) {
    PickleValue& value = pickle_.values.emplace_back();
    value.kind = kind;
    stack_.push_back(&value);
    return value;
  }

  PickleValue& Top() {
    if (!stack_.empty()) return *stack_.back();
    Fail("takes from an empty stack");
    return Push(Kind::kNone);
  }

  PickleValue& Pop() {
    PickleValue& top = Top();
    stack_.pop_back();
    return top;
  }

  std::vector<PickleValue*> PopMany(size_t count) {
    std::vector<PickleValue*> values(count);
    while (count > 0) values[--count] = &Pop();
    return values;
  }

  // The number of values above the last mark, which is removed.
  size_t Marked() {
    if (marks_.empty() || marks_.back() > stack_.size()) {
      Fail("lacks a mark");
      return 0;
    }
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  std::string_view Take(size_t size) {
    if (size > rest_.size()) Fail("ends early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view Line() {
    const std::string_view line = Take(rest_.find('\n'));
    Take(1);
    return line;
  }

  uint64_t Unsigned(size_t size) {
    const std::string_view bytes = Take(size);
    uint64_t value = 0;
    for (size_t i = bytes.size(); i-- > 0;)
      value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return value;
  }

  int64_t Signed(size_t size) {
    if (size > 8) Fail("has an integer beyond 64 bits");
    if (size == 0 || size > 8) return 0;
    const size_t spare = 64 - 8 * size;
    return static_cast<int64_t>(Unsigned(size) << spare) >> spare;
  }

  void Fail(std::string_view problem) {
    status_.Update(
        absl::InvalidArgumentError(absl::StrCat("the pickle ", problem)));
  }

  std::string_view rest_;
  const PickleOptions& options_;
  Pickle pickle_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  absl::flat_hash_map<uint64_t, PickleValue*> memo_;
  size_t copied_ = 0;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Pickle> ReadPickle(std::string_view data,
                                  const PickleOptions& options) {
  return Unpickler(data, options).Run();
}

}  // namespace ferry
