exports_files([
    "operators.md",
    "targets.md",
    "targets/openvino.md",
    "targets/tensorrt.md",
    "targets/web.md",
])

filegroup(
    name = "pages",
    srcs = glob(["**/*.md"]),
    visibility = ["//examples:__pkg__"],
)
