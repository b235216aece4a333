load("//tools:build_defs.bzl", "UNOPTIMIZED", "ferry_binary", "ferry_library", "ferry_test")

ferry_library(
    name = "archives",
    srcs = ["archives.cc"],
    hdrs = ["archives.h"],
    copts = UNOPTIMIZED,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//core/base",
        "//core/io",
        "//third_party:libdeflate",
    ],
)

ferry_library(
    name = "targets",
    srcs = [
        "file_parsers.cc",
        "model_parsers.cc",
        "seeds.cc",
        "setting_parsers.cc",
        "targets.cc",
    ],
    hdrs = [
        "seeds.h",
        "targets.h",
    ],
    copts = UNOPTIMIZED,
    deps = [
        ":archives",
        "//:ferry",
        "//api",
        "//core/frontends/mxnet",
        "//core/frontends/onnx",
        "//core/frontends/pt2",
        "//core/frontends/torchscript",
        "//core/ir:text",
        "//third_party:nlohmann_json",
        "//third_party:onnx",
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
        "//tests:checkpoint_fixtures",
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
