load("//tools:build_defs.bzl", "ferry_test")

filegroup(
    name = "fixtures",
    srcs = glob(["fixtures/**"]),
    visibility = ["//:__subpackages__"],
)

ferry_test(
    name = "torchscript_test",
    size = "medium",
    srcs = [
        "programs_test.cc",
        "torchscript_test.cc",
        "//core/frontends:input_spec_test.cc",
    ],
    data = [":fixtures"],
    deps = [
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
