load("//tools:build_defs.bzl", "ferry_library")

package(default_visibility = ["//layers:backend_users"])

ferry_library(
    name = "backend",
    hdrs = ["backend.h"],
    deps = [
        "//backends/onnx:onnx_program",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "backends",
    srcs = ["choose.cc"],
    hdrs = ["choose.h"],
    deps = [
        ":backend",
        "//backends/dynamo",
        "//backends/legacy",
        "//backends/onnx",
        "//core/base",
        "//third_party:abseil",
    ],
)
