# What toolchain.sh selects to build for aarch64 on x86-64.

platform(
    name = "aarch64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

# Bazel configures whichever compiler CC names, and takes it for the host's.
toolchain(
    name = "aarch64_compiler",
    target_compatible_with = ["@platforms//cpu:aarch64"],
    toolchain = "@local_config_cc//:cc-compiler-k8",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
