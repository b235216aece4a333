load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

ferry_library(
    name = "rewrite",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//layers:ir_users"],
    deps = [
        "//core/base",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ir:text",
        "//third_party:abseil",
    ],
)

ferry_test(
    name = "rewrite_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":rewrite",
        "//third_party:abseil",
    ],
)
