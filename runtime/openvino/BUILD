load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "openvino",
    srcs = [
        "engine.cc",
        "library.cc",
    ],
    hdrs = [
        "engine.h",
        "library.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//runtime:__pkg__"],
    deps = [
        "//core/base",
        "//core/io",
        "//runtime:engine",
        "//third_party:abseil",
    ],
)
