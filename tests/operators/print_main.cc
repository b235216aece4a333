// Prints what update.py needs from the operator table.

#include <iostream>
#include <string_view>

#include "ferry/tests/operators/operator_list.h"
#include "ferry/tests/operators/samples.h"

int main(int argc, char** argv) {
  const std::string_view what = argc == 2 ? argv[1] : "";
  if (what == "list") {
    std::cout << ferry::operator_tests::OperatorList();
  } else if (what == "samples") {
    for (const auto& sample : ferry::operator_tests::AllSamples())
      std::cout << sample.Call() << '\t' << sample.FullCall() << '\n';
  } else {
    std::cerr << "usage: print list|samples\n";
    return 2;
  }
  return 0;
}
