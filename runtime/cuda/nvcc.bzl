"""Compiles one CUDA source with the toolkit that @ferry_cuda found."""

load("@ferry_cuda//:toolkit.bzl", "CUDA_ROOT", "CUDA_VERSION")

_FLAGS = [
    "-std=c++20",
    "-O2",
    "--expt-relaxed-constexpr",
    "-Werror=all-warnings",
    "-Xcompiler=-fPIC",
    # Machine code for Hopper, and PTX that the driver compiles for any other GPU.
    "-gencode=arch=compute_75,code=[compute_75,sm_90]",
]

# The stand-in for rules_cc has no loadable cc_common or CcInfo.
# buildifier: disable=native-cc-common
# buildifier: disable=native-cc-info
def _cuda_object_impl(ctx):
    headers = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    args = ctx.actions.args().add_all(_FLAGS)
    args.add_all(headers.includes, format_each = "-I%s")
    args.add("-c", ctx.file.src).add("-o", output)
    ctx.actions.run(
        executable = CUDA_ROOT + "/bin/nvcc",
        arguments = [args],
        inputs = depset([ctx.file.src], transitive = [headers.headers]),
        outputs = [output],
        # The version keeps a cache from serving the work of another toolkit.
        env = {"FERRY_CUDA_VERSION": CUDA_VERSION},
        use_default_shell_env = True,
        mnemonic = "CudaCompile",
    )
    return [DefaultInfo(files = depset([output]))]

# buildifier: disable=native-cc-info
cuda_object = rule(
    implementation = _cuda_object_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cu"]),
    },
)
