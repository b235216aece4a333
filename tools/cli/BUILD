load("//tools:build_defs.bzl", "ferry_library")

exports_files(["main.cc"])

ferry_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//backends/onnx:writer",
        "//core/base",
        "//core/eval",
        "//core/frontends",
        "//core/frontends:inputs",
        "//core/frontends/onnx",
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/ops",
        "//core/passes",
        "//core/tensor_files",
        "//runtime:session",
        "//runtime/verify",
        "//third_party:abseil",
        "//tools/api",
        "//tools/report",
    ],
)
