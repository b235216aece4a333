load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

ferry_library(
    name = "verify",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["twins.h"],
    ),
    visibility = ["//layers:runtime_users"],
    deps = [
        "//core/base",
        "//core/base:thread_pool",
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

ferry_library(
    name = "twins",
    testonly = True,
    hdrs = ["twins.h"],
    deps = [
        ":verify",
        "//core/ir:text",
        "//runtime/testing",
        "//third_party:abseil",
        "//third_party:gtest",
    ],
)

ferry_test(
    name = "verify_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":twins",
        "//runtime/testing:onnxruntime",
        "//runtime/testing:openvino",
    ],
)
