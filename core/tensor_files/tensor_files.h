#ifndef FERRY_CORE_TENSOR_FILES_TENSOR_FILES_H_
#define FERRY_CORE_TENSOR_FILES_TENSOR_FILES_H_

#include "ferry/core/io/value_files.h"  // IWYU pragma: export

#endif  // FERRY_CORE_TENSOR_FILES_TENSOR_FILES_H_
