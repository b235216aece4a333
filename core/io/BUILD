load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "io",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//layers:io_users"],
    deps = [
        "//core/base",
        "//core/tensor",
        "//third_party:abseil",
        "//third_party:libdeflate",
        "//third_party:nlohmann_json",
        "//third_party:onnx",
        "//third_party:simdjson",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
