load("//tools:build_defs.bzl", "ferry_library")

# The name under which the released examples include core/io/value_files.h.
ferry_library(
    name = "tensor_files",
    hdrs = ["tensor_files.h"],
    visibility = [
        "//api:__pkg__",
        "//examples:__pkg__",
    ],
    deps = ["//core/io"],
)
