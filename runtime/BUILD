load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

ferry_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    visibility = ["//layers:runtime_users"],
    deps = [
        ":engine",
        "//core/base",
        "//core/io",
        "//core/tensor",
        "//runtime/interpreter",
        "//runtime/onnxruntime",
        "//runtime/openvino",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "engine",
    srcs = ["device_names.cc"],
    hdrs = [
        "device_names.h",
        "engine.h",
        "options.h",
    ],
    visibility = ["//runtime:__subpackages__"],
    deps = [
        "//core/tensor",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "packed_bytes",
    srcs = ["packed_bytes.cc"],
    hdrs = ["packed_bytes.h"],
    visibility = ["//runtime:__subpackages__"],
    deps = [
        "//core/io",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)

ferry_test(
    name = "runtime_test",
    size = "medium",
    srcs = glob(["*_test.cc"]) + [
        "//core/io:tests",
        "//core/tensor:tests",
        "//runtime/cuda:tests",
        "//runtime/onnxruntime:tests",
    ],
    data = [
        "@ferry_node_tests//:files",
        "@ferry_node_tests//:node/test_abs/model.onnx",
    ],
    env = {"FERRY_NODE_TEST": "$(rootpath @ferry_node_tests//:node/test_abs/model.onnx)"},
    deps = [
        ":session",
        "//core/base",
        "//core/io",
        "//core/tensor:narrow",
        "//runtime/cpu",
        "//runtime/cuda",
        "//runtime/ops",
        "//runtime/testing",
        "//runtime/testing:onnxruntime",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
