load("//tools:build_defs.bzl", "ferry_binary", "ferry_library", "ferry_test")

exports_files(["digits/model.pt2"])

ferry_library(
    name = "models",
    hdrs = glob(["**/*.h"]),
    deps = ["//:ferry"],
)

ferry_binary(
    name = "quickstart",
    srcs = ["quickstart.cc"],
    deps = ["//:ferry"],
)

ferry_test(
    name = "quickstart_test",
    srcs = ["quickstart.cc"],
    deps = ["//:ferry"],
)

ferry_binary(
    name = "ferry_with_extensions",
    srcs = ["extensions/main.cc"],
    deps = [
        ":models",
        "//:cli",
    ],
)

ferry_test(
    name = "examples_test",
    srcs = glob(["**/*_test.cc"]),
    data = glob(["**"]) + [
        "//:README.md",
        "//docs:pages",
        "//tests:pt2_fixtures",
        "//tests/torchscript:fixtures",
    ],
    deps = [
        ":models",
        "//core/tensor_files",
        "//tests/support",
    ],
)
