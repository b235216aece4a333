"""The C++ rules for Ferry's own targets."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Set on each target, so that Ferry also builds in a workspace with another .bazelrc.
_COPTS = ["-std=c++20"]

def ferry_library(name, copts = [], include_prefix = None, **kwargs):
    """A library whose headers are included as ferry/PACKAGE/FILE."""
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = include_prefix or "ferry/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def ferry_binary(name, **kwargs):
    cc_binary(name = name, copts = _COPTS, **kwargs)

def ferry_test(name, deps = [], size = "small", **kwargs):
    """A GoogleTest binary. Its own code is not optimized, which halves its compile time."""
    cc_test(
        name = name,
        size = size,
        copts = _COPTS + ["-O0"],
        deps = deps + [Label("//third_party:gtest")],
        **kwargs
    )
