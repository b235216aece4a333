load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "tensor",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "narrow.cc",
            "widen.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "narrow.h",
            "widen.h",
        ],
    ),
    implementation_deps = [":widen"],
    visibility = ["//layers:base_users"],
)

ferry_library(
    name = "narrow",
    srcs = ["narrow.cc"],
    hdrs = ["narrow.h"],
    visibility = [
        "//backends/onnx:__pkg__",
        "//runtime:__pkg__",
    ],
    deps = [":tensor"],
)

ferry_library(
    name = "widen",
    srcs = ["widen.cc"],
    hdrs = ["widen.h"],
    visibility = [
        "//backends/onnx:__pkg__",
        "//runtime/cpu:__pkg__",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
