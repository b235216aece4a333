load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "tensor",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
