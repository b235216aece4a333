load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnx",
    srcs = ["reader.cc"],
    hdrs = ["reader.h"],
    visibility = ["//layers:source_users"],
    deps = [
        "//core/io",
        "//core/ir",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
