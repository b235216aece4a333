load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "inspection",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//layers:api_and_tests"],
    deps = [
        "//backends:backend",
        "//backends/onnx:inspection",
        "//core/base",
        "//core/frontends/onnx:typed_graph",
        "//third_party:abseil",
        "//third_party:nlohmann_json",
        "//third_party:onnx",
    ],
)
