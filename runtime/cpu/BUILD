load("//core/base:instruction_set.bzl", "instruction_set_copts")
load("//tools:build_defs.bzl", "ferry_library")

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
        copts = instruction_set_copts(isa),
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
    for isa in [
        "portable",
        "avx2",
        "avx512",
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
        "//core/base:instruction_set",
        "//core/base:thread_pool",
        "//core/tensor",
        "//core/tensor:widen",
        "//runtime/device",
        "//runtime/kernels",
    ],
)
