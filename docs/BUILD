exports_files([
    "operators.md",
    "targets.md",
])

filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//examples:__pkg__"],
)
