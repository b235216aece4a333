# Who may use each layer of docs/architecture.md: the layer itself, and the ones
# after it. Each library names one of these groups as its visibility, or
# something narrower, so a dependency that points the other way does not build.

package_group(
    name = "base_users",
    includes = [":io_users"],
    packages = [
        "//core/base",
        "//core/tensor",
    ],
)

package_group(
    name = "io_users",
    includes = [":ir_users"],
    packages = [
        "//core/io",
        "//core/tensor_files",
    ],
)

package_group(
    name = "ir_users",
    includes = [":ops_users"],
    packages = [
        "//core/ir",
        "//core/rewrite",
    ],
)

package_group(
    name = "ops_users",
    includes = [":source_users"],
    packages = [
        "//core/eval",
        "//core/ops",
        "//core/passes",
    ],
)

package_group(
    name = "source_users",
    includes = [
        ":backend_users",
        ":runtime_users",
    ],
    packages = [
        "//core/frontends/...",
        "//core/models",
        "//core/nn",
        "//core/trace",
    ],
)

# Backends and the runtime share no code, so that a fault in one cannot hide the
# same fault in the other.
package_group(
    name = "backend_users",
    includes = [":api_and_tests"],
    packages = ["//backends/..."],
)

package_group(
    name = "runtime_users",
    includes = [":api_and_tests"],
    packages = [
        "//runtime/...",
        # It times single kernels, which the API does not offer.
        "//tools/runtime_benchmark",
    ],
)

package_group(
    name = "api_and_tests",
    packages = [
        "//api/...",
        "//tests/...",
    ],
)

package_group(
    name = "api_users",
    includes = [":api_and_tests"],
    packages = [
        "//",
        "//examples",
        "//tools/...",
    ],
)
