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
        "source_flags.cc",
        "verify_command.cc",
        "verify_flags.cc",
    ],
    hdrs = [
        "cli.h",
        "command.h",
        "describe.h",
        "source_flags.h",
        "verify_flags.h",
    ],
    copts = ["-O1"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/base",
        "//core/eval",
        "//core/frontends",
        "//core/frontends/onnx",
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/ops",
        "//core/passes",
        "//core/tensor_files",
        "//runtime:session",
        "//third_party:abseil",
        "//tools/api",
    ],
)
