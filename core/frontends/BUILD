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
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/frontends/archive:zip",
        "//core/frontends/pt2",
        "//core/ir",
        "//core/ir:text",
        "//core/onnx_file",
        "//third_party:abseil",
    ],
)
