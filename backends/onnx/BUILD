load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "dialect",
    srcs = [
        "bounds.cc",
        "decompositions.cc",
        "emitter.cc",
        "packing.cc",
    ],
    hdrs = [
        "bounds.h",
        "decompositions.h",
        "dialect.h",
        "emitter.h",
        "formula.h",
        "onnx_ops.h",
        "packing.h",
    ],
    copts = ["-O1"],
    deps = [
        "//core/base",
        "//core/ir",
    ],
)

# It cannot see the targets, so it writes plain ONNX.
ferry_library(
    name = "lowering",
    srcs = glob(
        ["lowering/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["lowering/*.h"]),
    copts = ["-O1"],
    deps = [
        ":dialect",
        "//core/ir:analysis",
        "//core/ops",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "passes",
    srcs = glob(
        ["passes/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["passes/*.h"]),
    deps = [
        ":dialect",
        "//backends:backend",
        "//core/ir:analysis",
        "//core/rewrite",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "targets",
    srcs = glob(
        ["targets/*.cc"],
        exclude = [
            "**/*_test.cc",
            "targets/built_in.cc",
        ],
    ),
    hdrs = glob(["targets/*.h"]),
    copts = ["-O1"],
    deps = [
        ":passes",
        "//third_party:abseil",
    ],
)

BUILT_IN_TARGETS = [
    "onnxruntime",
    "openvino",
    "tensorrt",
    "web",
]

[
    ferry_library(
        name = target + "_target",
        srcs = glob(
            ["targets/%s/*.cc" % target],
            exclude = ["**/*_test.cc"],
        ),
        hdrs = glob(
            ["targets/%s/*.h" % target],
            allow_empty = True,
        ),
        copts = ["-O1"],
        deps = [
            ":targets",
            "//third_party:abseil",
        ] + ([":tensorrt_target"] if target == "openvino" else []),  # For its Fourier rows.
    )
    for target in BUILT_IN_TARGETS
]

ferry_library(
    name = "stored_codes",
    srcs = [
        "coded_weight.cc",
        "known_values.cc",
        "stored_codes.cc",
    ],
    hdrs = [
        "coded_weight.h",
        "known_values.h",
        "stored_codes.h",
    ],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "onnx",
    srcs = [
        "checks.cc",
        "materialize.cc",
        "pipeline.cc",
        "size_values.cc",
        "targets/built_in.cc",
    ],
    hdrs = [
        "checks.h",
        "materialize.h",
        "pipeline.h",
        "size_values.h",
    ],
    visibility = ["//layers:backend_users"],
    deps = [
        ":lowering",
        ":passes",
        ":stored_codes",
        ":targets",
        "//backends:stages",
        "//core/ops",
        "//third_party:abseil",
    ] + [target + "_target" for target in BUILT_IN_TARGETS],
)

ferry_library(
    name = "inspection",
    srcs = glob(["inspection/*.cc"]),
    hdrs = glob(["inspection/*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:backend_users"],
    deps = [
        ":targets",
        "//core/rewrite",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "writer",
    srcs = glob(
        ["writer/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["writer/*.h"]),
    visibility = ["//layers:backend_users"],
    deps = [
        "//backends:backend",
        "//core/base",
        "//core/io",
        "//core/ir",
        "//core/ir:analysis",
        "//core/tensor:narrow",
        "//core/tensor:widen",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_library(
    name = "quantize",
    srcs = glob(["quantize/*.cc"]),
    hdrs = glob(["quantize/*.h"]),
    # Its loops over weights are written for the compiler to vectorize.
    copts = [
        "-ftree-vectorize",
        "-fno-trapping-math",
    ],
    visibility = ["//layers:backend_users"],
    deps = [
        ":targets",
        "//core/base",
        "//core/eval",
        "//core/io",
        "//core/ir:analysis",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
        "//third_party:eigen",
    ],
)
