load("//tools:build_defs.bzl", "ferry_binary")

ferry_binary(
    name = "ferry",
    srcs = ["//tools/cli:main.cc"],
    visibility = ["//visibility:public"],
    deps = ["//tools/cli"],
)
