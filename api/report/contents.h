#ifndef FERRY_API_REPORT_CONTENTS_H_
#define FERRY_API_REPORT_CONTENTS_H_

#include "ferry/api/report/report.h"

namespace ferry {

// Fills the weights and the fusions of a detailed report. `exported` is in the
// ONNX dialect.
void DescribeContents(const Program& source, const Program& exported,
                      Report& report);

}  // namespace ferry

#endif  // FERRY_API_REPORT_CONTENTS_H_
