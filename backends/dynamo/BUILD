load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "dynamo",
    srcs = ["dynamo.cc"],
    visibility = ["//backends:__pkg__"],
    deps = [
        "//backends:backend",
        "//backends/onnx",
        "//core/base",
        "//core/passes",
        "//third_party:abseil",
    ],
)
