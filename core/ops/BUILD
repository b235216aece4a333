load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "ops",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    # The rules run once per node, and compile twice as fast this way.
    copts = ["-O1"],
    visibility = ["//layers:ops_users"],
    deps = [
        "//core/base",
        "//core/ir",
        "//third_party:abseil",
    ],
)
