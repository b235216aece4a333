load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "dynamo",
    srcs = ["dynamo.cc"],
    hdrs = ["dynamo.h"],
    copts = ["-O1"],
    visibility = ["//layers:backend_users"],
    deps = [
        "//backends:stages",
        "//backends/onnx",
        "//core/base",
        "//third_party:abseil",
    ],
)
