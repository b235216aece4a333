load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "legacy",
    srcs = ["legacy.cc"],
    visibility = ["//backends:__pkg__"],
    deps = [
        "//backends:backend",
        "//backends/onnx",
        "//core/base",
        "//core/eval",
        "//core/passes",
        "//third_party:abseil",
    ],
)
