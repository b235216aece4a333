load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//third_party:abseil",
    ],
)
