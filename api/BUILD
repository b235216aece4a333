load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "api",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "ferry.h",
            "rewrite.h",
            "tooling.h",
        ],
    ),
    copts = ["-O1"],
    visibility = ["//layers:api_and_tests"],
    deps = [
        "//api/folders",
        "//api/inspection",
        "//api/report",
        "//backends:backend",
        "//backends:stages",
        "//backends/dynamo",
        "//backends/legacy",
        "//backends/onnx",
        "//backends/onnx:quantize",
        "//backends/onnx:writer",
        "//core/base",
        "//core/eval",
        "//core/io",
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/models",
        "//core/ops",
        "//core/passes",
        "//core/rewrite",
        "//core/trace",
        "//runtime:session",
        "//runtime/verify",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_library(
    name = "ferry",
    hdrs = [
        "ferry.h",
        "rewrite.h",
    ],
    include_prefix = "ferry",
    visibility = ["//layers:api_users"],
    deps = [
        ":api",
        "//core/frontends",
        "//core/nn",
        "//core/tensor_files",
        "//core/trace",
        "//runtime:session",
    ],
)

ferry_library(
    name = "tooling",
    hdrs = ["tooling.h"],
    visibility = ["//layers:api_users"],
    deps = [
        ":ferry",
        "//core/frontends:inputs",
        "//core/frontends/onnx",
    ],
)
