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

# CcInfo would serve, but no one way to name it works in all of Bazel 7 to 9: the
# global is gone from 9, and the rules_cc that comes with 7 cannot load it.
_HeadersInfo = provider("The headers of a library and its dependencies.", fields = ["files"])

def _headers_impl(_target, ctx):
    below = [dep[_HeadersInfo].files for dep in ctx.rule.attr.deps]
    return [_HeadersInfo(files = depset(ctx.rule.files.hdrs, transitive = below))]

_headers = aspect(implementation = _headers_impl, attr_aspects = ["deps"])

def _cuda_object_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    include = ctx.label.name + "_include"
    headers = []
    for header in ctx.attr.library[_HeadersInfo].files.to_list():
        link = ctx.actions.declare_file("/".join([include, "ferry", header.owner.package, header.owner.name]))
        ctx.actions.symlink(output = link, target_file = header)
        headers.append(link)
    args = ctx.actions.args().add_all(_FLAGS).add("-I%s/%s" % (output.dirname, include))
    args.add("-c", ctx.file.src).add("-o", output)
    ctx.actions.run(
        executable = CUDA_ROOT + "/bin/nvcc",
        arguments = [args],
        inputs = [ctx.file.src] + headers,
        outputs = [output],
        # The version keeps a cache from serving the work of another toolkit.
        env = {"FERRY_CUDA_VERSION": CUDA_VERSION},
        use_default_shell_env = True,
        mnemonic = "CudaCompile",
    )
    return [DefaultInfo(files = depset([output]))]

cuda_object = rule(
    implementation = _cuda_object_impl,
    attrs = {
        "library": attr.label(aspects = [_headers], doc = "The ferry_library whose headers `src` includes."),
        "src": attr.label(allow_single_file = [".cu"]),
    },
)
