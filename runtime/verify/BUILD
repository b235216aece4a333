load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "verify",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//layers:runtime_users"],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/io",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//runtime:packed_bytes",
        "//runtime:session",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
