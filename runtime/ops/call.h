#ifndef FERRY_RUNTIME_OPS_CALL_H_
#define FERRY_RUNTIME_OPS_CALL_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

struct Epilogue;

// A single value is a list of one.
struct Attribute {
  Dims ints;
  std::vector<double> floats;
  std::vector<std::string> strings;
  Tensor tensor;
};

// A node that its schema has accepted, with the schema's default attributes.
struct Node {
  bool has_output(size_t i) const {
    return i < outputs.size() && !outputs[i].empty();
  }

  std::string name, op_type;
  int version = 0;  // The opset in which the operator last changed.
  std::vector<std::string> inputs, outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  // Whether its first output is read only as the second factor of MatMul and as
  // the table of Gather.
  bool is_only_factor_or_table = false;
};

// One run of one node. The element types of its inputs have been checked
// against the schema. Of their shapes, only the rank and the sizes are bounded.
class Call : public Compute {
 public:
  Call(Device& device, const Node& node, std::span<const Value* const> inputs,
       uint64_t& draws)
      : Compute(device), node_(node), inputs_(inputs), draws_(draws) {}

  const Node& node() const { return node_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Value& value(int i) const;
  // Absent, or empty, if the input is omitted or is something else.
  const Tensor& input(int i) const;
  const Sequence& sequence(int i) const;
  Sequence inputs() const;

  bool Has(std::string_view name) const {
    return node_.attributes.contains(name);
  }
  // Empty if the node lacks it.
  const Attribute& attribute(std::string_view name) const;
  int64_t IntAttribute(std::string_view name, int64_t if_absent = 0) const;
  double FloatAttribute(std::string_view name, double if_absent = 0) const;
  // Runtimes disagree on what other numbers than 0 and 1 mean, so those fail.
  bool Flag(std::string_view name, bool if_absent = false);
  DType DTypeAttribute(std::string_view name, DType if_absent);
  // The position of a string attribute among `choices`; 0 if it is absent.
  template <typename Enum = int>
  Enum Choice(std::string_view name,
              std::initializer_list<std::string_view> choices) {
    return static_cast<Enum>(FindChoice(name, choices));
  }
  // A list that later opsets moved from an attribute to an input.
  Dims IntList(std::string_view name, int index);

  // What a product may compute along with its result; mostly null.
  Epilogue* epilogue() const { return epilogue_; }
  void set_epilogue(Epilogue* epilogue) { epilogue_ = epilogue; }

  // Mixes `seed` with the number of random nodes that the session has run.
  uint64_t NextSeed(uint64_t seed) {
    return kernels::Random::Draw(seed, draws_++);
  }

 private:
  int FindChoice(std::string_view name,
                 std::initializer_list<std::string_view> choices);

  const Node& node_;
  std::span<const Value* const> inputs_;
  uint64_t& draws_;
  Epilogue* epilogue_ = nullptr;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_CALL_H_
