load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "legacy",
    srcs = ["legacy.cc"],
    hdrs = ["legacy.h"],
    copts = ["-O1"],
    visibility = ["//layers:backend_users"],
    deps = [
        "//backends:stages",
        "//backends/onnx",
        "//core/base",
        "//core/eval",
        "//third_party:abseil",
    ],
)
