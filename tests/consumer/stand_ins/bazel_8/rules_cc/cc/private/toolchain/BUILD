# Bazel's rules refer to these programs, and run none of them for a static link.

[
    filegroup(
        name = name,
        srcs = ["cc_configure.bzl"],
        visibility = ["//visibility:public"],
    )
    for name in [
        "grep-includes",
        "interface_library_builder",
        "link_dynamic_library",
    ]
]
