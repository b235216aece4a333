load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

package(default_visibility = ["//layers:backend_users"])

ferry_library(
    name = "backend",
    hdrs = [
        "backend.h",
        "onnx_program.h",
    ],
    deps = [
        "//core/ir",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "stages",
    srcs = ["stages.cc"],
    hdrs = ["stages.h"],
    copts = ["-O1"],
    deps = [
        ":backend",
        "//core/base",
        "//core/ir:analysis",
        "//core/passes",
        "//core/rewrite",
        "//third_party:abseil",
    ],
)

ferry_test(
    name = "backends_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//backends/dynamo",
        "//backends/legacy",
        "//backends/onnx",
        "//core/ir:text",
    ],
)
