load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "models",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:source_users"],
    deps = [
        "//core/base",
        "//core/io",
        "//core/ir",
        "//core/nn",
        "//core/trace",
        "//third_party:abseil",
        "//third_party:nlohmann_json",
    ],
)
