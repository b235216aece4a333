load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnxruntime",
    srcs = [
        "engine.cc",
        "trace.cc",
    ],
    hdrs = [
        "engine.h",
        "trace.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//runtime:__pkg__"],
    deps = [
        "//core/base",
        "//core/io",
        "//runtime:engine",
        "//third_party:abseil",
        "//third_party:onnxruntime_headers",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
