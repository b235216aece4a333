load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnx",
    srcs = ["reader.cc"],
    hdrs = ["reader.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/ir",
        "//core/onnx_file",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
