load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "frontends",
    srcs = [
        "load.cc",
        "look_alikes.cc",
    ],
    hdrs = [
        "load.h",
        "look_alikes.h",
        "parse_model.h",
    ],
    visibility = ["//layers:source_users"],
    deps = [
        ":inputs",
        "//core/base",
        "//core/frontends/mxnet",
        "//core/frontends/pt2",
        "//core/frontends/torchscript",
        "//core/io",
        "//core/ir",
        "//core/ir:text",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "inputs",
    srcs = [
        "input_spec.cc",
        "inputs.cc",
    ],
    hdrs = [
        "input_spec.h",
        "inputs.h",
        "load_options.h",
    ],
    copts = ["-O1"],
    visibility = ["//layers:source_users"],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/io",
        "//core/ir",
        "//core/passes",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "source_builder",
    srcs = [
        "example_sizes.cc",
        "source_builder.cc",
    ],
    hdrs = [
        "example_sizes.h",
        "source_builder.h",
    ],
    copts = ["-O1"],
    visibility = [":__subpackages__"],
    deps = [
        "//core/ir",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "sparse_calls",
    srcs = [
        "sparse_calls.cc",
        "sparse_tensor.cc",
    ],
    hdrs = [
        "sparse_calls.h",
        "sparse_tensor.h",
    ],
    copts = ["-O1"],
    visibility = [":__subpackages__"],
    deps = [
        "//core/base",
        "//core/ir",
        "//third_party:abseil",
    ],
)

exports_files(
    ["input_spec_test.cc"],
    visibility = ["//tests/torchscript:__pkg__"],
)
