# The public labels of libraries. Nothing in Ferry but tests and examples uses them.

exports_files(["README.md"])

# The C++ API: #include "ferry/ferry.h".
alias(
    name = "ferry",
    actual = "//api:ferry",
    visibility = ["//visibility:public"],
)

# For a `ferry` command with a user's extensions: #include "ferry/tools/cli/cli.h".
alias(
    name = "cli",
    actual = "//tools/cli",
    visibility = ["//visibility:public"],
)
