load("//tools:build_defs.bzl", "ferry_test")

# The openvino device and target, against the real OpenVINO.
ferry_test(
    name = "openvino_test",
    size = "large",
    srcs = glob(["*_test.cc"]),
    args = ["--gtest_brief"],
    data = ["//docs:targets/openvino.md"],
    deps = [
        "//api",
        "//backends/onnx",
        "//core/eval",
        "//core/ir:analysis",
        "//core/ir:text",
        "//runtime/testing",
        "//runtime/testing:openvino",
        "//runtime/testing:processor",
        "//runtime/verify",
        "//tests/operators:samples",
        "//third_party:abseil",
    ],
)
