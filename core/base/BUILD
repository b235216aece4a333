load("//tools:build_defs.bzl", "ferry_library")

ferry_library(
    name = "base",
    srcs = [
        "cause.cc",
        "files.cc",
        "folder_lock.cc",
        "leftovers.cc",
        "moves.cc",
        "spill.cc",
        "staging_folder.cc",
        "text.cc",
    ],
    hdrs = [
        "cause.h",
        "errors.h",
        "files.h",
        "lists.h",
        "spill.h",
        "staging_folder.h",
        "status_macros.h",
        "text.h",
        "version.h",
    ],
    implementation_deps = [":staging_headers"],
    visibility = ["//layers:base_users"],
    deps = [
        "//core/tensor",
        "//third_party:abseil",
    ],
)

# The parts of StagingFolder, which its users do not see.
ferry_library(
    name = "staging_headers",
    hdrs = [
        "folder_lock.h",
        "leftovers.h",
        "moves.h",
    ],
    deps = ["//third_party:abseil"],
)

ferry_library(
    name = "instruction_set",
    srcs = ["instruction_set.cc"],
    hdrs = ["instruction_set.h"],
    visibility = [
        "//core/eval:__pkg__",
        "//runtime/cpu:__pkg__",
    ],
)

ferry_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    implementation_deps = ["//third_party:eigen"],
    linkopts = ["-pthread"],
    visibility = ["//layers:base_users"],
)
