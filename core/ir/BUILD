load("//tools:build_defs.bzl", "ferry_library", "ferry_test")

package(default_visibility = ["//layers:ir_users"])

ferry_library(
    name = "ir",
    srcs = [
        "arg.cc",
        "bindings.cc",
        "graph.cc",
        "op_name.cc",
        "program.cc",
        "type.cc",
    ],
    hdrs = [
        "arg.h",
        "bindings.h",
        "graph.h",
        "op_name.h",
        "program.h",
        "type.h",
        "unique_names.h",
    ],
    deps = [
        "//core/tensor",
        "//shapes",
        "//third_party:abseil",
    ],
)

ferry_library(
    name = "text",
    srcs = [
        "parser.cc",
        "printer.cc",
        "scanner.cc",
    ],
    hdrs = [
        "parser.h",
        "printer.h",
        "scanner.h",
    ],
    deps = [
        ":ir",
        "//core/base",
    ],
)

ferry_library(
    name = "analysis",
    srcs = [
        "dead_code.cc",
        "declared_sizes.cc",
        "verifier.cc",
    ],
    hdrs = [
        "dead_code.h",
        "declared_sizes.h",
        "verifier.h",
    ],
    deps = [
        ":ir",
        "//core/base",
    ],
)

ferry_test(
    name = "ir_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":analysis",
        ":ir",
        ":text",
    ],
)
