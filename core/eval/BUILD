load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "eval",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-pthread"],
    visibility = ["//layers:ops_users"],
    deps = [
        "//core/base",
        "//core/ir",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
        "//third_party:eigen",
    ] + select({
        "@platforms//cpu:x86_64": [":product_avx2"],
        "//conditions:default": [],
    }),
)

ferry_library(
    name = "product_avx2",
    srcs = ["eigen_product.cc"],
    hdrs = ["eigen_product.h"],
    # Always optimized, so that no inline function is left for the linker to share.
    copts = [
        "-O2",
        "-mavx2",
        "-mfma",
    ],
    local_defines = ["FERRY_AVX2"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
    deps = ["//third_party:eigen"],
)
