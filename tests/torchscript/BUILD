load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

filegroup(
    name = "fixtures",
    srcs = glob(["fixtures/**"]),
    visibility = ["//:__subpackages__"],
)

ferry_library(
    name = "edited_archives",
    testonly = True,
    srcs = ["edited_archives.cc"],
    hdrs = ["edited_archives.h"],
    deps = [
        "//core/io",
        "//tests/fuzz:archives",
        "//tests/support",
        "//third_party:abseil",
    ],
)

ferry_test(
    name = "torchscript_test",
    size = "medium",
    srcs = [
        "gradients_test.cc",
        "programs_test.cc",
        "quantized_test.cc",
        "torchscript_test.cc",
        "//core/frontends:input_spec_test.cc",
    ],
    data = [":fixtures"],
    deps = [
        ":edited_archives",
        "//core/frontends",
        "//core/frontends:inputs",
        "//core/io",
        "//core/ir:analysis",
        "//tests/fuzz:archives",
        "//tests/support",
        "//tests/support:saved_cases",
        "//third_party:abseil",
    ],
)
