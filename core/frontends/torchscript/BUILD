load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "torchscript",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Its time goes to the operators that it calls.
    copts = ["-O1"],
    visibility = [
        "//core/frontends:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/frontends:inputs",
        "//core/frontends:source_builder",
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
