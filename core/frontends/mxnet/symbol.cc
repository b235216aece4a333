#include "ferry/core/frontends/mxnet/symbol.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/json.h"

namespace ferry::mxnet {
namespace {

// MXNet writes every attribute as a string; other tools may not.
std::string ScalarText(const Json& value) {
  if (const std::optional<int64_t> integer = value.AsInt())
    return absl::StrCat(*integer);
  if (const std::optional<double> real = value.AsDouble())
    return absl::StrFormat("%.17g", *real);
  if (const std::optional<bool> flag = value.AsBool())
    return *flag ? "True" : "False";
  return value.is_string() ? std::string(value.text()) : value ? "?" : "None";
}

std::string AttributeText(const Json& value) {
  std::vector<std::string> items;
  for (const Json& item : value.items()) items.push_back(ScalarText(item));
  return items.empty() ? ScalarText(value)
                       : absl::StrCat("(", absl::StrJoin(items, ", "), ")");
}

// Negative if it is no index. Some JSON writers give every number a point.
int64_t IndexIn(const Json& number) {
  const double value = number.AsDouble().value_or(-1);
  return value >= 0 && value < 0x1p31 && value == std::floor(value)
             ? static_cast<int64_t>(value)
             : -1;
}

// Nothing if one is not [node, output] with a node below `count`.
std::optional<std::vector<Symbol::Entry>> ReadEntries(const Json& list,
                                                      size_t count) {
  std::vector<Symbol::Entry> entries;
  for (const Json& item : list.items()) {
    const int64_t node = IndexIn(item.at(0)), output = IndexIn(item.at(1));
    if (node < 0 || output < 0 || std::cmp_greater_equal(node, count))
      return std::nullopt;
    entries.push_back({static_cast<size_t>(node), static_cast<size_t>(output)});
  }
  return entries;
}

absl::StatusOr<Symbol::Node> ReadNode(const Json& json, size_t index,
                                      Location place) {
  Symbol::Node node = {std::string(json["op"].text()),
                       std::string(json["name"].text())};
  for (const std::string_view key : {"param", "attr", "attrs"}) {
    for (const auto& [name, value] : json[key].members()) {
      node.attributes[std::string(name)] = AttributeText(value);
    }
  }
  std::optional<std::vector<Symbol::Entry>> inputs =
      ReadEntries(json["inputs"], index);
  if (node.op.empty() || node.name.empty() || !inputs) {
    return absl::InvalidArgumentError(
        absl::StrCat("line ", place.line, ": node ", index,
                     inputs ? " has no \"op\" or no \"name\""
                            : " has an input that is not an earlier node"));
  }
  node.inputs = *std::move(inputs);
  place.code = absl::StrCat(node.name, " = ", node.op);
  node.location = std::make_shared<const Location>(std::move(place));
  return node;
}

// What MXNet itself does to an old file when it loads it.
void Upgrade(Symbol& symbol) {
  for (size_t i = 0, count = symbol.nodes.size(); i < count; ++i) {
    Symbol::Node node = symbol.nodes[i];
    if (symbol.version < 905 && (node.op == "argmax" || node.op == "argmin") &&
        node.attributes["axis"] == "-1") {
      node.attributes.erase("axis");
    }
    if (node.op.starts_with("BatchNorm") && node.inputs.size() == 3) {
      for (const char* suffix : {"_moving_mean", "_moving_var"}) {
        node.inputs.push_back({symbol.nodes.size()});
        symbol.nodes.push_back({.op = "null",
                                .name = node.name + suffix,
                                .location = node.location});
      }
    }
    symbol.nodes[i] = std::move(node);
  }
}

}  // namespace

bool LooksLikeSymbol(std::string_view content) {
  // With text before its brace, the parser's error is the one that helps.
  const std::string start = AsUtf8(content.substr(0, 4096));
  if (!absl::StripLeadingAsciiWhitespace(start).starts_with('{') &&
      (!absl::StrContains(start, "\"nodes\"") ||
       absl::StrContains(start, '\0'))) {
    return false;
  }
  const std::string text = AsUtf8(content);
  return absl::StrContains(text, "\"nodes\"") &&
         absl::StrContains(text, "\"op\"");
}

absl::StatusOr<Symbol> ParseSymbol(std::string_view content,
                                   const std::string& file) {
  const std::string text = AsUtf8(content);
  FERRY_ASSIGN_OR_RETURN(const JsonDocument document,
                         JsonDocument::Parse(text));
  const std::vector<int> lines = LinesOfJsonItems(text, "nodes");
  const Json root = document.root();
  Symbol symbol;
  for (const Json& json : root["nodes"].items()) {
    const size_t index = symbol.nodes.size();
    const int line = index < lines.size() ? lines[index] : 0;
    FERRY_ASSIGN_OR_RETURN(Symbol::Node node,
                           ReadNode(json, index, {file, line}));
    symbol.nodes.push_back(std::move(node));
  }
  std::optional<std::vector<Symbol::Entry>> heads =
      ReadEntries(root["heads"], symbol.nodes.size());
  if (!heads || heads->empty()) {
    return absl::InvalidArgumentError(
        "its \"heads\" do not name any of its nodes");
  }
  symbol.heads = *std::move(heads);
  symbol.numpy_shapes = IndexIn(root["attrs"]["is_np_shape"].at(1)) > 0;
  symbol.version = IndexIn(root["attrs"]["mxnet_version"].at(1));
  Upgrade(symbol);
  return symbol;
}

}  // namespace ferry::mxnet
