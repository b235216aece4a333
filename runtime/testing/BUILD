load("//tools:build_defs.bzl", "UNOPTIMIZED", "ferry_library")

ferry_library(
    name = "onnxruntime",
    testonly = True,
    srcs = ["onnxruntime.cc"],
    hdrs = ["onnxruntime.h"],
    data = ["//third_party:onnxruntime_library"],
    local_defines = ["FERRY_PINNED_ONNXRUNTIME='\"$(rootpath //third_party:onnxruntime_library)\"'"],
    visibility = ["//layers:runtime_users"],
    deps = ["//runtime:session"],
)

ferry_library(
    name = "openvino",
    testonly = True,
    srcs = ["openvino.cc"],
    hdrs = ["openvino.h"],
    data = ["//third_party:openvino_library"],
    local_defines = ["FERRY_PINNED_OPENVINO='\"$(rootpath //third_party:openvino_library)\"'"],
    visibility = ["//layers:runtime_users"],
    deps = ["//runtime:session"],
)

ferry_library(
    name = "processor",
    testonly = True,
    hdrs = ["processor.h"],
    visibility = ["//layers:runtime_users"],
)

ferry_library(
    name = "testing",
    testonly = True,
    srcs = [
        "devices.cc",
        "kernel_cases.cc",
        "models.cc",
    ],
    hdrs = [
        "devices.h",
        "kernel_cases.h",
        "models.h",
    ],
    copts = UNOPTIMIZED,
    visibility = ["//layers:runtime_users"],
    deps = [
        "//core/base",
        "//core/tensor",
        "//runtime:session",
        "//third_party:abseil",
        "//third_party:gtest",
        "//third_party:onnx",
    ],
)
