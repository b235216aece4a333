load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":engine",
        "//core/base",
        "//core/onnx_file",
        "//core/tensor",
        "//runtime/onnxruntime",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "engine",
    hdrs = [
        "engine.h",
        "options.h",
    ],
    visibility = ["//runtime:__subpackages__"],
    deps = [
        "//core/tensor",
        "//third_party:abseil",
    ],
)
