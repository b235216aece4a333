load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "pt2",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//core/frontends:__pkg__",
        "//core/frontends/onnx:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//core/base",
        "//core/frontends:sparse_calls",
        "//core/frontends/writes",
        "//core/io",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//core/passes",
        "//third_party:abseil",
    ],
)
