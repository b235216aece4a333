load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "mxnet",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    # Its time goes to the operators that it calls.
    copts = ["-O1"],
    visibility = [
        "//core/frontends:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//core/frontends:inputs",
        "//core/frontends:source_builder",
        "//core/io",
        "//core/ir",
        "//core/ops",
        "//third_party:abseil",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//tests/mxnet:__pkg__"],
)
