load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "trace",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:source_users"],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)
