load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnx_program",
    hdrs = ["onnx_program.h"],
    visibility = ["//layers:backend_users"],
    deps = ["//core/ir"],
)

ferry_library(
    name = "onnx",
    srcs = glob(
        [
            "*.cc",
            "lowering/*.cc",
            "passes/*.cc",
        ],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(
        [
            "*.h",
            "lowering/*.h",
            "passes/*.h",
        ],
        exclude = ["onnx_program.h"],
    ),
    visibility = [
        "//api:__pkg__",
        "//backends:__subpackages__",
        "//tests/operators:__pkg__",
    ],
    deps = [
        ":onnx_program",
        "//backends:backend",
        "//core/base",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//core/passes",
        "//core/passes:index_bounds",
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
        ":onnx_program",
        "//core/base",
        "//core/ir",
        "//core/ir:analysis",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
