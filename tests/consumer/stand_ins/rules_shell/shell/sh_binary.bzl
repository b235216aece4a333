"""Lets Bazel's own BUILD files load. Nothing builds their shell programs."""

def sh_binary(name, **_kwargs):
    native.filegroup(name = name)
