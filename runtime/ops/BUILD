load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "ops",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # This code only prepares launches, so build time matters more than speed.
    copts = ["-O1"],
    visibility = [
        "//runtime:__subpackages__",
        "//tools/runtime_benchmark:__pkg__",
    ],
    deps = [
        "//core/tensor",
        "//runtime/device",
        "//runtime/kernels",
    ],
)
