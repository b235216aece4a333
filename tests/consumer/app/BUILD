# tests/consumer/run copies this package, and its models, into each workspace.

load("@ferry//tools/rules:defs.bzl", "onnx_export", "onnx_export_checkpoint", "onnx_verify_test")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_binary(
    name = "my_ferry",
    srcs = ["my_ferry.cc"],
    copts = ["-std=c++20"],
    deps = [
        "@ferry",
        "@ferry//:cli",
    ],
)

onnx_export(
    name = "digits",
    flags = ["--opset=18"],
    model = "digits.pt2",
    source_flags = ["--dynamic=image:0=batch"],
    strict = True,
)

onnx_verify_test(
    name = "digits_test",
    device = "onnxruntime",
    export = ":digits",
    strict = True,
)

onnx_export(
    name = "digits_int8",
    calibration = "images.npz",
    max_error = 0.05,
    model = "digits.pt2",
    precision = "int8",
    source_flags = ["--dynamic=image:0=batch"],
)

onnx_verify_test(
    name = "digits_int8_test",
    export = ":digits_int8",
    strict = True,
)

onnx_export(
    name = "digits_for_tensorrt",
    model = "digits.pt2",
    target = "tensorrt",
)

onnx_export(
    name = "digits_for_edge",
    external_data = True,
    flags = ["--backend=edge"],
    model = "digits.pt2",
    tool = ":my_ferry",
)

cc_library(
    name = "scorer_model",
    srcs = ["scorer.cc"],
    copts = ["-std=c++20"],
    deps = ["@ferry//tools/rules:model"],
)

onnx_export(
    name = "scorer",
    library = ":scorer_model",
    params = "scorer.pt",
)

onnx_verify_test(
    name = "scorer_test",
    device = "cuda-emulated",
    export = ":scorer",
)

onnx_export_checkpoint(
    name = "chat",
    srcs = glob(["llama/**"]),
    strict = True,
)

onnx_verify_test(
    name = "chat_test",
    device = "onnxruntime",
    export = ":chat",
)

onnx_export_checkpoint(
    name = "features",
    srcs = glob(["llama/**"]),
    flags = ["--precision=fp16"],
    target = "web",
    task = "feature-extraction",
)

onnx_verify_test(
    name = "features_test",
    export = ":features",
)
