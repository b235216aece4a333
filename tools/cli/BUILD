load("//tools:build_defs.bzl", "ferry_library")

exports_files(["main.cc"])

ferry_library(
    name = "cli",
    srcs = [
        "cli.cc",
        "command.cc",
        "describe.cc",
        "export_command.cc",
        "inspect_command.cc",
        "ops_command.cc",
        "run_command.cc",
    ],
    hdrs = [
        "cli.h",
        "command.h",
        "describe.h",
    ],
    copts = ["-O1"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//backends:registry",
        "//backends/onnx:writer",
        "//core/base",
        "//core/frontends",
        "//core/frontends/onnx",
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/ops",
        "//core/passes",
        "//core/tensor_files",
        "//runtime:session",
        "//third_party:abseil",
    ],
)
