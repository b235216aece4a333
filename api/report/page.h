#ifndef FERRY_API_REPORT_PAGE_H_
#define FERRY_API_REPORT_PAGE_H_

namespace ferry {

// page.html with its style and scripts. JSON takes the place of @REPORT@ and of
// @OUTLINE@.
const char* ReportPage();

}  // namespace ferry

#endif  // FERRY_API_REPORT_PAGE_H_
