load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "tensor_files",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/frontends/archive:json",
        "//core/frontends/archive:zip",
        "//core/onnx_file",
        "//core/tensor",
        "//third_party:abseil",
        "//third_party:libdeflate",
        "//third_party:onnx",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
