load("//tools:build_defs.bzl", "ferry_library")

# These have few users, who name them.
_SEPARATE = [
    "index_bounds",
    "needless_squeezes",
    "pin_layouts",
]

ferry_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"] + [name + ".cc" for name in _SEPARATE],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in _SEPARATE],
    ),
    implementation_deps = [
        ":needless_squeezes",
        ":pin_layouts",
    ],
    visibility = ["//layers:ops_users"],
    deps = [
        "//core/base",
        "//core/ir",
        "//core/ir:analysis",
        "//core/ops",
        "//third_party:abseil",
    ],
)

[
    ferry_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        visibility = ["//layers:ops_users"],
        deps = [
            "//core/ir",
            "//core/ops",
            "//third_party:abseil",
        ],
    )
    for name in _SEPARATE
]
