load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnx",
    srcs = ["reader.cc"],
    hdrs = ["reader.h"],
    visibility = ["//layers:source_users"],
    deps = [
        "//core/io",
        "//core/ir",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_library(
    name = "typed_graph",
    srcs = [
        "node_checks.cc",
        "normalize.cc",
        "typed_graph.cc",
    ],
    hdrs = [
        "node_checks.h",
        "normalize.h",
        "typed_graph.h",
    ],
    copts = ["-O1"],
    visibility = ["//layers:source_users"],
    deps = [
        ":onnx",
        "//core/base",
        "//core/frontends/pt2",
        "//core/ir:analysis",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
