"""Compiles and links C and C++ with the compiler that --define=CC names."""

_LibraryInfo = provider(
    "What the users of a library need. Each field is a depset.",
    fields = ["flags", "headers", "link_flags", "link_inputs"],
)

def _merged(field, own, targets):
    return depset(own, transitive = [getattr(target[_LibraryInfo], field) for target in targets])

def _prefixed_headers(ctx):
    """Links the headers under `include_prefix`. Returns the links and their flags."""
    if not ctx.attr.include_prefix:
        return [], []
    folder = "_virtual_includes/" + ctx.label.name
    links = []
    for header in ctx.files.hdrs:
        links.append(ctx.actions.declare_file("/".join([folder, ctx.attr.include_prefix, header.owner.name])))
        ctx.actions.symlink(output = links[-1], target_file = header)
    return links, ["-I" + "/".join([ctx.bin_dir.path, ctx.label.workspace_root, ctx.label.package, folder])]

def _words(options):
    """Takes off the single quotes that protect an option from Bazel's tokenization."""
    return [option.replace("'", "") for option in options]

def _library(ctx):
    root = ctx.label.workspace_root or "."
    links, flags = _prefixed_headers(ctx)
    flags += ["-isystem" + "/".join([root, ctx.label.package, folder]) for folder in ctx.attr.includes]
    flags += ["-D" + define for define in _words(ctx.attr.defines)]
    headers = links + ctx.files.hdrs + ctx.files.textual_hdrs + [src for src in ctx.files.srcs if src.extension == "h"]
    used = ctx.attr.deps + ctx.attr.implementation_deps
    private_flags = ["-iquote" + root] + ["-D" + define for define in _words(ctx.attr.local_defines)] + _words(ctx.attr.copts)

    link_inputs = [src for src in ctx.files.srcs if src.extension not in ["c", "cc", "h"]]
    for src in [src for src in ctx.files.srcs if src.extension in ["c", "cc"]]:
        link_inputs.append(ctx.actions.declare_file("_objs/%s/%s.o" % (ctx.label.name, src.basename)))
        ctx.actions.run(
            executable = ctx.var["CC"],
            arguments = private_flags + _merged("flags", flags, used).to_list() + ["-c", src.path, "-o", link_inputs[-1].path],
            inputs = _merged("headers", headers + [src], used),
            outputs = link_inputs[-1:],
            mnemonic = "CppCompile",
            use_default_shell_env = True,
        )
    return _LibraryInfo(
        flags = _merged("flags", flags, ctx.attr.deps),
        headers = _merged("headers", headers, ctx.attr.deps),
        link_flags = _merged("link_flags", ctx.attr.linkopts, used),
        link_inputs = _merged("link_inputs", link_inputs, used),
    )

# The program finds each shared library where it lies on this machine.
_LINK = """
for word in "$@"; do
  if [[ $word == *.so || $word == *.so.* ]]; then set -- "$@" "-Wl,-rpath,$(dirname "$(realpath "$word")")"; fi
done
"$@" -Wl,--disable-new-dtags -lstdc++ -lm
"""

def _program_impl(ctx):
    library = _library(ctx)
    program = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run_shell(
        command = _LINK,
        arguments = [ctx.actions.args().add_all([ctx.var["CC"], "-o", program]).add_all(library.link_inputs).add_all(library.link_flags)],
        inputs = library.link_inputs,
        outputs = [program],
        mnemonic = "CppLink",
        use_default_shell_env = True,
    )
    return [DefaultInfo(executable = program, runfiles = ctx.runfiles(ctx.files.data))]

_ATTRIBUTES = (
    {name: attr.label_list(allow_files = True) for name in ["data", "hdrs", "srcs", "textual_hdrs"]} |
    {name: attr.label_list(providers = [_LibraryInfo]) for name in ["deps", "implementation_deps"]} |
    {name: attr.string_list() for name in ["copts", "defines", "includes", "linkopts", "local_defines"]} |
    {"env": attr.string_dict(), "include_prefix": attr.string(), "linkstatic": attr.bool()}
)

cc_library = rule(implementation = lambda ctx: [_library(ctx)], attrs = _ATTRIBUTES)
cc_binary = rule(implementation = _program_impl, attrs = _ATTRIBUTES, executable = True)
cc_test = rule(implementation = _program_impl, attrs = _ATTRIBUTES, test = True)
