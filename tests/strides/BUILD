load("//tools:build_defs.bzl", "ferry_test")

ferry_test(
    name = "strides_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    data = ["programs.txt"],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/ir:analysis",
        "//core/ir:text",
        "//tests/support",
        "//third_party:abseil",
    ],
)
