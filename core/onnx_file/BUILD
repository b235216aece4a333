load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnx_file",
    srcs = [
        "model_file.cc",
        "skeleton.cc",
        "tensor_proto.cc",
    ],
    hdrs = [
        "model_file.h",
        "skeleton.h",
        "tensor_proto.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/tensor",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
