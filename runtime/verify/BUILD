load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "verify",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/ir",
        "//core/ir:analysis",
        "//core/onnx_file",
        "//core/ops",
        "//core/tensor_files",
        "//runtime:session",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
