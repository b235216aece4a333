load("//tools:build_defs.bzl", "ferry_binary", "ferry_library", "ferry_test")

ferry_library(
    name = "archives",
    srcs = ["archives.cc"],
    hdrs = ["archives.h"],
    copts = ["-O0"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//core/base",
        "//core/io",
        "//third_party:libdeflate",
    ],
)

ferry_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    copts = ["-O0"],
    deps = [
        ":archives",
        "//:ferry",
        "//core/frontends/mxnet",
        "//core/frontends/pt2",
        "//core/ir:text",
    ],
)

# tests/sanitize.sh builds it, with Clang.
ferry_binary(
    name = "fuzzer",
    srcs = ["fuzzer.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":targets"],
)

ferry_test(
    name = "targets_test",
    size = "medium",
    srcs = ["targets_test.cc"],
    data = glob(["findings/*"]) + [
        "//tests:nn_fixtures",
        "//tests:pt2_fixtures",
        "//tests/mxnet:fixtures",
        "//tests/torchscript:fixtures",
    ],
    deps = [
        ":targets",
        "//tests/support",
    ],
)
