load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "device",
    srcs = ["memory_pool.cc"],
    hdrs = [
        "device.h",
        "memory_pool.h",
        "packed_weight.h",
    ],
    visibility = [
        "//runtime:__subpackages__",
        "//tools/runtime_benchmark:__pkg__",
    ],
    deps = [
        "//core/tensor",
        "//runtime/kernels",
    ],
)
