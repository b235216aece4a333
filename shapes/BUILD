load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

ferry_library(
    name = "shapes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//layers:ir_users"],
    deps = ["//third_party:abseil"],
)

ferry_test(
    name = "shapes_test",
    srcs = glob(["*_test.cc"]),
    deps = [":shapes"],
)
