load("//tools:build_defs.bzl", "ferry_test")

ferry_test(
    name = "prequantized_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = glob(["fixtures/**"]),
    deps = [
        "//core/base",
        "//core/io",
        "//tests/fuzz:archives",
        "//tests/support",
        "//tests/support:saved_cases",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
