load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

ferry_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//layers:ops_users"],
    deps = [
        "//core/base",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//third_party:abseil",
    ],
)

ferry_test(
    name = "passes_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":passes",
        "//core/ir:text",
    ],
)
