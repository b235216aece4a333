load("//tools:build_defs.bzl", "ferry_library")

package(default_visibility = ["//:__subpackages__"])

ferry_library(
    name = "backend",
    hdrs = ["backend.h"],
    deps = [
        "//backends/onnx:onnx_program",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [
        ":backend",
        "//backends/dynamo",
        "//third_party:abseil",
    ],
)
