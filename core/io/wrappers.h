#ifndef FERRY_CORE_IO_WRAPPERS_H_
#define FERRY_CORE_IO_WRAPPERS_H_

// Recognizes an archive or a compressed file that was given in place of what it
// holds.

#include <initializer_list>
#include <string>
#include <string_view>

#include "ferry/core/io/zip.h"

namespace ferry {

using Endings = std::initializer_list<std::string_view>;

// "a gzip file; unpack it first", or empty if the content is no wrapper. Since
// many formats are zip archives, one counts only if it holds a file whose name
// has one of `endings`.
std::string DescribeWrapper(const Bytes& content, Endings endings);
std::string DescribeWrapper(const ZipArchive& archive, Endings endings);

// Whether a file manager added this entry, as macOS does when it zips a folder.
bool IsFileManagerEntry(std::string_view name);

}  // namespace ferry

#endif  // FERRY_CORE_IO_WRAPPERS_H_
