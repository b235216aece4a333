load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "onnxruntime",
    testonly = True,
    srcs = ["onnxruntime.cc"],
    hdrs = ["onnxruntime.h"],
    data = ["//third_party:onnxruntime_library"],
    local_defines = ["FERRY_PINNED_ONNXRUNTIME='\"$(rootpath //third_party:onnxruntime_library)\"'"],
    visibility = ["//:__subpackages__"],
    deps = ["//runtime:session"],
)
