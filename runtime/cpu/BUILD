load("//tools:build_defs.bzl", "ferry_library")

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

[
    ferry_library(
        name = isa,
        srcs = [
            "product_routines.cc",
            "vector_routines.cc",
        ],
        hdrs = [
            "code_loops.h",
            "multiplier.h",
            "packets.h",
            "panel_loops.h",
            "product_routines.h",
            "vector_routines.h",
        ],
        # Always optimized, so that no inline function of the standard library
        # is left for the linker to share.
        copts = ["-O2"] + select({
            ":x86_64": flags,
            "//conditions:default": [],
        }),
        files_per_unit = 1,
        local_defines = [
            "Eigen=Eigen_" + isa,
            "FERRY_ISA=" + isa,
            "FERRY_ISA_NAME='\"%s\"'" % isa,
            "NDEBUG",
        ],
        deps = [
            "//runtime/kernels",
            "//third_party:eigen",
        ],
    )
    for isa, flags in [
        ("portable", []),
        (
            "avx2",
            [
                "-mavx2",
                "-mfma",
                "-mprfchw",
            ],
        ),
        (
            "avx512",
            [
                "-mavx512f",
                "-mavx512dq",
                "-mfma",
                "-mprfchw",
                # GCC 12 reports its own intrinsics when sanitizers are on.
                "-Wno-uninitialized",
            ],
        ),
    ]
]

ferry_library(
    name = "cpu",
    srcs = [
        "attention.cc",
        "code_packing.cc",
        "depthwise.cc",
        "device.cc",
        "fast_paths.cc",
        "packing.cc",
        "product.cc",
        "quantized_rows.cc",
        "tile.cc",
    ],
    hdrs = [
        "blocks.h",
        "code_packing.h",
        "depthwise.h",
        "device.h",
        "fast_paths.h",
        "packing.h",
        "product.h",
        "quantized_rows.h",
        "tile.h",
    ],
    files_per_unit = 5,
    visibility = [
        "//runtime:__subpackages__",
        "//tools/runtime_benchmark:__pkg__",
    ],
    deps = [
        ":avx2",
        ":avx512",
        ":portable",
        "//core/base:thread_pool",
        "//core/tensor",
        "//core/tensor:widen",
        "//runtime/device",
        "//runtime/kernels",
    ],
)
