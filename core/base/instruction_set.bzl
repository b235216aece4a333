"""The compiler's flags for each InstructionSet of instruction_set.h."""

_AVX2 = [
    "-mavx2",
    "-mfma",
    "-mprfchw",
    # Otherwise g++ 12.4 fuses no product in a loop with a single sum, which then rounds
    # unlike its wider twin. Clang has no use for the parameter.
    "--param=avoid-fma-max-bits=0",
    "-Wno-unused-command-line-argument",
]

_X86_FLAGS = {
    "avx2": _AVX2,
    # GCC 12 reports its own intrinsics when sanitizers are on.
    "avx512": _AVX2 + ["-mavx512f", "-mavx512dq", "-Wno-uninitialized"],
    "portable": [],
}

def instruction_set_copts(name):
    """The flags for one build of a vectorized loop.

    On another processor, each build is a portable one that is never chosen.

    Args:
      name: portable, avx2 or avx512.

    Returns:
      The `copts` of the loop's library.
    """

    # Always optimized, so that no inline function is left for the linker to share.
    return ["-O2", "-ffp-contract=fast"] + select({
        Label("@platforms//cpu:x86_64"): _X86_FLAGS[name],
        "//conditions:default": [],
    })
