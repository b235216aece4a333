"""Ferry's public Bazel rules. See docs/bazel.md."""

load(":export.bzl", _onnx_export = "onnx_export")
load(":verify.bzl", _onnx_verify_test = "onnx_verify_test")

onnx_export = _onnx_export
onnx_verify_test = _onnx_verify_test
