load("//tools:build_defs.bzl", "ferry_test")

ferry_test(
    name = "fusion_test",
    size = "medium",
    srcs = ["fusion_test.cc"],
    deps = [
        "//core/ir:analysis",
        "//tests/support",
        "//third_party:abseil",
    ],
)
