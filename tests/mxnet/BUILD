load("//tools:build_defs.bzl", "ferry_test")

filegroup(
    name = "fixtures",
    srcs = glob(["fixtures/**"]),
    visibility = ["//tests:__subpackages__"],
)

ferry_test(
    name = "mxnet_test",
    size = "medium",
    srcs = [
        "mxnet_test.cc",
        "//core/frontends/mxnet:tests",
    ],
    data = [":fixtures"],
    deps = [
        "//core/frontends",
        "//core/frontends/mxnet",
        "//tests/support",
        "//tests/support:saved_cases",
        "//third_party:abseil",
    ],
)
