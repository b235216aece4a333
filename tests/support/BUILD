load("//tools:build_defs.bzl", "UNOPTIMIZED", "ferry_library")

ferry_library(
    name = "support",
    testonly = True,
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    copts = UNOPTIMIZED,
    visibility = ["//:__subpackages__"],
    deps = [
        "//:cli",
        "//:ferry",
        "//core/base",
        "//core/io",
        "//core/ir:text",
        "//runtime/testing:onnxruntime",
        "//third_party:abseil",
        "//third_party:gtest",
    ],
)

ferry_library(
    name = "saved_cases",
    testonly = True,
    srcs = ["saved_cases.cc"],
    hdrs = ["saved_cases.h"],
    copts = UNOPTIMIZED,
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":support",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "checkpoints",
    testonly = True,
    hdrs = ["checkpoints.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [":support"],
)

ferry_library(
    name = "subjects",
    testonly = True,
    hdrs = ["subjects.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":support",
        "//runtime/testing:onnxruntime",
    ],
)
