load("//tools:build_defs.bzl", "UNOPTIMIZED", "ferry_binary", "ferry_library", "ferry_test")

ferry_library(
    name = "samples",
    testonly = True,
    srcs = [
        "operator_list.cc",
        "samples.cc",
    ],
    hdrs = [
        "operator_list.h",
        "samples.h",
        "skips.h",
    ],
    copts = UNOPTIMIZED,
    visibility = ["//tests/openvino:__pkg__"],
    deps = [
        "//backends:backend",
        "//backends/dynamo",
        "//backends/legacy",
        "//core/base",
        "//core/ir",
        "//core/ir:text",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)

ferry_binary(
    name = "print",
    testonly = True,
    srcs = ["print_main.cc"],
    deps = [":samples"],
)

ferry_test(
    name = "operators_test",
    size = "large",
    srcs = glob(["*_test.cc"]),
    args = ["--gtest_brief"],
    data = [
        "pytorch_results.txt",
        "//docs:operators.md",
        "//docs:targets.md",
    ],
    shard_count = 2,
    deps = [
        ":samples",
        "//api",
        "//backends/onnx",
        "//core/base:thread_pool",
        "//core/eval",
        "//core/io",
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/ops",
        "//runtime/testing",
        "//runtime/testing:onnxruntime",
        "//runtime/testing:processor",
        "//runtime/verify",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
