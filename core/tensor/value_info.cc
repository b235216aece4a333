#include "ferry/core/tensor/value_info.h"

namespace ferry {

std::string TypeText(const ValueInfo& info) {
  std::string text = info.is_optional ? "optional " : "";
  if (info.is_sequence) text += "sequence of ";
  text += NameOf(info.dtype);
  if (!info.dims) return text;
  text += '[';
  for (const DeclaredDim& dim : *info.dims) {
    if (text.back() != '[') text += ',';
    if (dim.size) {
      text += std::to_string(*dim.size);
    } else {
      text += dim.name.empty() ? "?" : dim.name;
    }
  }
  return text + ']';
}

}  // namespace ferry
