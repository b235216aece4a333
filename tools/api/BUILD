load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "api",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//backends",
        "//backends:backend",
        "//backends/onnx",
        "//backends/onnx:writer",
        "//core/base",
        "//core/eval",
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/ops",
        "//core/passes",
        "//core/trace",
        "//runtime:session",
        "//runtime/verify",
        "//third_party:abseil",
        "//third_party:onnx",
        "//tools/report",
    ],
)
