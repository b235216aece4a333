load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "base",
    srcs = [
        "files.cc",
        "text.cc",
    ],
    hdrs = [
        "files.h",
        "status_macros.h",
        "text.h",
        "version.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//core/tensor",
        "//third_party:abseil",
    ],
)
