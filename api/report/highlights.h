#ifndef FERRY_API_REPORT_HIGHLIGHTS_H_
#define FERRY_API_REPORT_HIGHLIGHTS_H_

// The sections that follow the verdict, and that are never folded. Each covers
// all graphs of the export. One that has nothing to say has neither a lead nor
// rows.

#include "ferry/api/report/outline.h"
#include "ferry/api/report/phrases.h"

namespace ferry::reporting {

Section ErrorByLayer(const Graphs& graphs);
Section WhereTheBytesGo(const Graphs& graphs);
Section WhatWasFused(const Graphs& graphs);
Section WhatWasQuantized(const Graphs& graphs);

}  // namespace ferry::reporting

#endif  // FERRY_API_REPORT_HIGHLIGHTS_H_
