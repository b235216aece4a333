load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "nn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:source_users"],
    deps = [
        "//core/base",
        "//core/io",
        "//core/trace",
        "//third_party:abseil",
    ],
)
