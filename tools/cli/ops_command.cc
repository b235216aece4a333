#include <map>
#include <ostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {
namespace {

constexpr Flag kOpsFlags[] = {
    {"schemas", "", "Shows the parameters of each form."},
    {"primitives", "", "Shows the operators that a backend receives instead."}};

void ListPrimitives(Console console) {
  std::set<std::string> lines;
  for (const ops::Operator& row : ops::AllOperators()) {
    if (row.def->infer != nullptr)
      lines.insert(
          absl::StrCat(row.schema.names()[0],
                       row.def->schema.substr(row.def->schema.find('('))));
  }
  for (const std::string& line : lines) console.out << line << "\n";
}

absl::Status ListOperators(const Arguments& arguments, Console console) {
  if (arguments.Has("primitives")) {
    ListPrimitives(console);
    return absl::OkStatus();
  }
  std::map<std::string, std::vector<std::string_view>> forms;
  for (const ops::Operator& row : ops::AllOperators()) {
    for (const std::string& name : row.schema.names()) {
      if (!ops::IsInternal(name))
        forms[name].push_back(
            row.def->schema.substr(row.def->schema.find('(')));
    }
  }
  for (const char* name :
       {"cond", "map_impl", "scan", "while_loop", "wrap_with_autocast",
        "wrap_with_set_grad_enabled"}) {
    forms[std::string("higher_order::") + name] = {""};
  }
  for (auto& [name, parameters] : forms) {
    if (!arguments.Has("schemas")) parameters = {""};
    for (const std::string_view each : parameters)
      console.out << name << each << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

Command OpsCommand() {
  return {.name = "ops",
          .usage = "[FLAGS]",
          .summary =
              "Lists the supported operators. Their in-place forms work too.",
          .flags = Joined({kOpsFlags}),
          .examples = "ferry ops\nferry ops --schemas | grep conv",
          .run = ListOperators};
}

}  // namespace ferry::cli
