load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

filegroup(
    name = "pt2_fixtures",
    srcs = glob(["pt2/fixtures/**"]),
    visibility = ["//:__subpackages__"],
)

filegroup(
    name = "nn_fixtures",
    srcs = glob(["nn/fixtures/**"]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "checkpoint_fixtures",
    srcs = glob(["checkpoints/fixtures/**"]),
    visibility = ["//tests:__subpackages__"],
)

ferry_test(
    name = "end_to_end_test",
    size = "medium",
    srcs = glob([
        "export/*_test.cc",
        "nn/*_test.cc",
        "pt2/*_test.cc",
        "released/*_test.cc",
    ]),
    data = [
        ":nn_fixtures",
        ":pt2_fixtures",
        "//tools:ferry",
    ],
    deps = [
        "//core/io",
        "//core/ir:analysis",
        "//core/ir:text",
        "//runtime/testing",
        "//runtime/testing:onnxruntime",
        "//runtime/testing:openvino",
        "//tests/fuzz:archives",
        "//tests/support",
        "//tests/support:saved_cases",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_test(
    name = "checkpoints_test",
    size = "large",
    srcs = glob(["checkpoints/*_test.cc"]),
    data = [":checkpoint_fixtures"],
    shard_count = 2,
    deps = [
        "//core/io",
        "//tests/support:checkpoints",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_library(
    name = "system_calls",
    testonly = True,
    srcs = ["files/system_calls.cc"],
    hdrs = ["files/system_calls.h"],
    linkopts = ["-ldl"],
)

# On its own, because it takes the place of system calls.
ferry_test(
    name = "files_test",
    size = "medium",
    srcs = glob(["files/*_test.cc"]),
    data = [":checkpoint_fixtures"],
    deps = [
        ":system_calls",
        "//core/io",
        "//tests/support:checkpoints",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_test(
    name = "quantize_test",
    size = "large",
    srcs = glob(["quantize/*_test.cc"]),
    data = [":checkpoint_fixtures"],
    shard_count = 2,
    deps = [
        "//core/io",
        "//runtime/testing:openvino",
        "//runtime/testing:processor",
        "//tests/support:checkpoints",
        "//tests/support:subjects",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
