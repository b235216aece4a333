load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "eval",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "dot_products.cc",
            "float_routines.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "dot_products.h",
            "float_routines.h",
        ],
    ),
    visibility = ["//layers:ops_users"],
    deps = [
        ":vectorized",
        "//core/base",
        "//core/base:thread_pool",
        "//core/ir",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)

_VECTORIZED_HDRS = [
    "dot_products.h",
    "float_routines.h",
]

ferry_library(
    name = "vectorized",
    srcs = [
        "dot_products.cc",
        "float_routines.cc",
    ],
    hdrs = _VECTORIZED_HDRS,
    files_per_unit = 1,
    deps = ["//third_party:eigen"] + select({
        "@platforms//cpu:x86_64": [
            ":vectorized_avx2",
            ":vectorized_avx512",
        ],
        "//conditions:default": [],
    }),
)

[
    ferry_library(
        name = "vectorized_" + isa,
        srcs = srcs,
        hdrs = _VECTORIZED_HDRS,
        # Always optimized, so that no inline function is left for the linker to share.
        copts = [
            "-O2",
            "-mfma",
        ] + flags,
        files_per_unit = 1,
        target_compatible_with = ["@platforms//cpu:x86_64"],
        deps = ["//third_party:eigen"],
    )
    for isa, srcs, flags in [
        (
            "avx2",
            [
                "dot_products.cc",
                "float_routines.cc",
            ],
            [
                "-mavx2",
                "-DFERRY_AVX2",
                "-DFERRY_LANES=8",
            ],
        ),
        (
            "avx512",
            ["dot_products.cc"],
            [
                "-mavx512f",
                "-DFERRY_LANES=16",
            ],
        ),
    ]
]
