# A backend of the workspace's own, which writes C. tests/consumer/run copies this
# package, and examples/c_backend/c_backend.h, into each workspace.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "c_backend",
    hdrs = ["c_backend.h"],
    include_prefix = "ferry/examples/c_backend",
    deps = ["@ferry"],
)

cc_binary(
    name = "c_ferry",
    srcs = ["c_ferry.cc"],
    copts = ["-std=c++20"],
    deps = [
        ":c_backend",
        "@ferry//:cli",
    ],
)

genrule(
    name = "perceptron_in_c",
    # As a source rather than a tool, the command shares the other targets' build of Ferry.
    srcs = [
        "perceptron.txt",
        ":c_ferry",
    ],
    outs = [
        "perceptron.c",
        "perceptron.c.weights",
    ],
    cmd = "$(location :c_ferry) export $(location perceptron.txt) --backend c -o $(location perceptron.c)",
)

cc_test(
    name = "perceptron_test",
    srcs = [
        "perceptron.c",
        "perceptron_test.c",
    ],
    args = ["$(location perceptron.c.weights)"],
    data = ["perceptron.c.weights"],
)
