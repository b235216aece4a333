load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "folders",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:api_and_tests"],
    deps = [
        "//core/base",
        "//core/io",
        "//core/models",
        "//third_party:abseil",
        "//third_party:nlohmann_json",
    ],
)
