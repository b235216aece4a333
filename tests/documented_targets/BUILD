load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

ferry_library(
    name = "onnx_text",
    testonly = True,
    hdrs = ["onnx_text.h"],
    deps = [
        "//api:tooling",
        "//backends/onnx",
        "//tests/support",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

# The targets that are written from documentation, and `ferry inspect --target`.
ferry_test(
    name = "documented_targets_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    args = ["--gtest_brief"],
    data = [
        "//docs:targets/tensorrt.md",
        "//docs:targets/web.md",
    ],
    deps = [
        ":onnx_text",
        "//core/frontends/onnx:typed_graph",
        "//third_party:nlohmann_json",
    ],
)
