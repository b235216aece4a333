load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "interpreter",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//runtime:__pkg__"],
    deps = [
        "//core/base",
        "//core/io",
        "//core/tensor",
        "//runtime:engine",
        "//runtime:packed_bytes",
        "//runtime/cpu",
        "//runtime/cuda",
        "//runtime/device",
        "//runtime/ops",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
