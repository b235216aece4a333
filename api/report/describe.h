#ifndef FERRY_API_REPORT_DESCRIBE_H_
#define FERRY_API_REPORT_DESCRIBE_H_

// Fills a report with the signature and the graph of a model.

#include "ferry/api/report/report.h"

namespace ferry {

// `overrides` may be null.
void DescribeSource(const Program& program, const OperatorOverrides* overrides,
                    Report& report);
void DescribeExport(const OnnxProgram& onnx, Report& report);

}  // namespace ferry

#endif  // FERRY_API_REPORT_DESCRIBE_H_
