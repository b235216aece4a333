"""Bazel loads this, for Windows."""

MSVC_ENVVARS = []
