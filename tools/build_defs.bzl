"""The C++ rules for Ferry's own targets."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Set on each target, so that Ferry also builds in a workspace with another .bazelrc.
_COPTS = [
    "-std=c++20",
    # Without these, Arm would compute other numbers than x86 does.
    "-ffp-contract=off",
    "-fsigned-char",
]

# The `copts` of code that should compile fast rather than run fast. Bazel fortifies
# optimized builds, and glibc 2.28 warns of that under -O0.
UNOPTIMIZED = ["-O0", "-U_FORTIFY_SOURCE"]

def _unit_impl(ctx):
    # From the repository's root, which is the first place that the compiler searches.
    lines = ['#include "%s/%s"\n' % (src.owner.package, src.owner.name) for src in ctx.files.srcs if src.is_source]
    lines += ['#include "%s"\n' % src.basename for src in ctx.files.srcs if not src.is_source]
    ctx.actions.write(ctx.outputs.out, "".join(lines))

_unit = rule(
    implementation = _unit_impl,
    attrs = {
        "out": attr.output(),
        "srcs": attr.label_list(allow_files = True),
    },
)

def _units(name, srcs, files_per_unit, testonly):
    """Joins neighbouring files into translation units of about equal size.

    Most of a file's compile time goes to headers and templates that its neighbours
    need too. In exchange, the files of one target cannot reuse a private name.
    """
    count = (len(srcs) + files_per_unit - 1) // files_per_unit
    units = ["%s_unit%d.cc" % (name, i) for i in range(count)]
    for i, unit in enumerate(units):
        _unit(
            name = unit.removesuffix(".cc"),
            testonly = testonly,
            srcs = srcs[i * len(srcs) // count:(i + 1) * len(srcs) // count],
            out = unit,
            visibility = ["//visibility:private"],
        )
    cc_library(
        name = name + "_files",
        testonly = testonly,
        textual_hdrs = srcs,
        visibility = ["//visibility:private"],
    )
    return units

def ferry_library(
        name,
        srcs = [],
        copts = [],
        files_per_unit = 8,
        implementation_deps = [],
        include_prefix = None,
        testonly = False,
        **kwargs):
    """A library whose headers are included as ferry/PACKAGE/FILE.

    Args:
      name: The target's name.
      srcs: As for cc_library.
      copts: As for cc_library.
      files_per_unit: How many files are compiled together, at most.
      implementation_deps: As for cc_library.
      include_prefix: Replaces ferry/PACKAGE.
      testonly: As for cc_library.
      **kwargs: For cc_library.
    """
    joined = [src for src in srcs if src.endswith(".cc")]
    if len(joined) > 1 and files_per_unit > 1:
        srcs = _units(name, joined, files_per_unit, testonly) + [src for src in srcs if src not in joined]
        implementation_deps = implementation_deps + [name + "_files"]
    cc_library(
        name = name,
        testonly = testonly,
        srcs = srcs,
        copts = _COPTS + copts,
        implementation_deps = implementation_deps,
        include_prefix = include_prefix or "ferry/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def ferry_binary(name, **kwargs):
    cc_binary(name = name, copts = _COPTS, **kwargs)

def ferry_test(name, deps = [], env = {}, size = "small", **kwargs):
    """A GoogleTest binary. Its own code is not optimized, which halves its compile time."""
    cc_test(
        name = name,
        size = size,
        copts = _COPTS + UNOPTIMIZED,
        env = env | {"FERRY_VERIFY_PASSES": "1"},
        deps = deps + [Label("//third_party:gtest")],
        **kwargs
    )
