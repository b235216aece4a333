"""Ferry's public Bazel rules. See docs/bazel.md."""

load(":checkpoint.bzl", _onnx_export_checkpoint = "onnx_export_checkpoint")
load(":export.bzl", _onnx_export = "onnx_export")
load(":verify.bzl", _onnx_verify_test = "onnx_verify_test")

onnx_export = _onnx_export
onnx_export_checkpoint = _onnx_export_checkpoint
onnx_verify_test = _onnx_verify_test
