load("//tools:build_defs.bzl", "ferry_library")

exports_files(["README.md"])

# The public C++ API: #include "ferry/ferry.h".
ferry_library(
    name = "ferry",
    hdrs = ["ferry.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//core/frontends",
        "//core/nn",
        "//core/trace",
        "//runtime:session",
        "//tools/api",
    ],
)

# For a `ferry` command with a user's extensions: #include "ferry/tools/cli/cli.h".
alias(
    name = "cli",
    actual = "//tools/cli",
    visibility = ["//visibility:public"],
)
