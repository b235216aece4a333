load("//tools:build_defs.bzl", "ferry_library")

exports_files(["main.cc"])

ferry_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = [
        "//:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//api:tooling",
        "//third_party:abseil",
        "//third_party:cli11",
    ],
)
