load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "nn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/frontends/archive:json",
        "//core/frontends/archive:pickle",
        "//core/tensor_files",
        "//core/trace",
        "//third_party:abseil",
    ],
)
