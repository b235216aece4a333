load(":defs.bzl", "cc_toolchain")
load(":toolchain.bzl", "toolchain_config")

filegroup(name = "nothing")

toolchain_config(name = "config")

cc_toolchain(
    name = "compiler",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":compiler",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

# buildifier: disable=native-cc-toolchain-alias
cc_toolchain_alias(
    name = "current_cc_toolchain",
    visibility = ["//visibility:public"],
)
