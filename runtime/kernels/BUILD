load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "kernels",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime:__subpackages__"],
    deps = ["//core/tensor"],
)
