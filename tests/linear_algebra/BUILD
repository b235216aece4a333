load("//tools:build_defs.bzl", "ferry_test")

ferry_test(
    name = "linear_algebra_test",
    size = "medium",
    srcs = ["linear_algebra_test.cc"],
    data = glob(["fixtures/**"]),
    deps = [
        "//tests/support",
        "//tests/support:saved_cases",
        "//third_party:abseil",
    ],
)
