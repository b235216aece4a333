load("//tools:build_defs.bzl", "ferry_test")

filegroup(
    name = "pt2_fixtures",
    srcs = glob(["pt2/fixtures/**"]),
    visibility = ["//:__subpackages__"],
)

ferry_test(
    name = "end_to_end_test",
    size = "medium",
    srcs = glob([
        "export/*_test.cc",
        "nn/*_test.cc",
        "pt2/*_test.cc",
    ]),
    data = glob(["nn/fixtures/**"]) + [":pt2_fixtures"],
    deps = [
        "//core/ir:analysis",
        "//core/ir:text",
        "//core/tensor_files",
        "//tests/support",
        "//third_party:abseil",
        "//third_party:onnx",
    ],
)
