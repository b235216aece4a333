load("//core/base:instruction_set.bzl", "instruction_set_copts")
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
        ":vectorized_avx2",
        ":vectorized_avx512",
        ":vectorized_portable",
        "//core/base",
        "//core/base:instruction_set",
        "//core/base:thread_pool",
        "//core/ir",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)

_VECTORIZED_SRCS = [
    "dot_products.cc",
    "float_routines.cc",
]

[
    ferry_library(
        name = "vectorized_" + isa,
        srcs = srcs,
        hdrs = [
            "dot_products.h",
            "float_routines.h",
        ],
        copts = instruction_set_copts(isa),
        files_per_unit = 1,
        local_defines = defines,
        deps = ["//third_party:eigen"],
    )
    for isa, srcs, defines in [
        (
            "portable",
            _VECTORIZED_SRCS,
            [],
        ),
        (
            "avx2",
            _VECTORIZED_SRCS,
            [
                "FERRY_AVX2",
                "FERRY_LANES=8",
            ],
        ),
        (
            "avx512",
            ["dot_products.cc"],
            ["FERRY_LANES=16"],
        ),
    ]
]
