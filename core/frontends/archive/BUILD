load("//tools:build_defs.bzl", "ferry_library")

package(default_visibility = ["//:__subpackages__"])

ferry_library(
    name = "zip",
    srcs = ["zip.cc"],
    hdrs = ["zip.h"],
    deps = [
        "//core/base",
        "//third_party:abseil",
        "//third_party:libdeflate",
    ],
)

ferry_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        "//core/base",
        "//third_party:abseil",
        "//third_party:simdjson",
    ],
)

ferry_library(
    name = "pickle",
    srcs = [
        "pickle.cc",
        "pickle_globals.cc",
        "storage.cc",
        "torch_save.cc",
    ],
    hdrs = [
        "pickle.h",
        "pickle_globals.h",
        "storage.h",
        "torch_save.h",
    ],
    deps = [
        ":zip",
        "//core/base",
        "//third_party:abseil",
    ],
)
