load("//tools:build_defs.bzl", "ferry_binary", "ferry_library")

ferry_library(
    name = "support",
    srcs = [
        "sample_models.cc",
        "timing.cc",
    ],
    hdrs = [
        "sample_models.h",
        "timing.h",
    ],
    deps = [
        "//core/base",
        "//core/io",
        "//core/tensor",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_binary(
    name = "models",
    srcs = ["models.cc"],
    deps = [
        ":support",
        "//core/base",
        "//runtime:session",
        "//third_party:abseil",
    ],
)

ferry_binary(
    name = "product",
    srcs = ["product.cc"],
    linkopts = ["-ldl"],
    deps = [
        ":support",
        "//runtime:session",
        "//runtime/cpu",
        "//runtime/cuda",
        "//runtime/ops",
    ],
)
