load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "writes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//core/frontends:__subpackages__"],
    deps = [
        "//core/base",
        "//core/ir",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)
