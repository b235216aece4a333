load("//tools:build_defs.bzl", "UNOPTIMIZED", "ferry_library")
load(":switch.bzl", "switch")

package(default_visibility = ["//visibility:public"])

# Runs the `ferry` that is built for the target platform, which saves building a
# second one. The machines that build must be able to run it.
switch(
    name = "reuse_target_build",
    build_setting_default = False,
)

config_setting(
    name = "target_build_is_reused",
    flag_values = {":reuse_target_build": "True"},
)

# For the `library` of an onnx_export: #include "ferry/tools/rules/model.h".
ferry_library(
    name = "model",
    hdrs = ["model.h"],
    deps = ["//api:ferry"],
)

ferry_library(
    name = "model_main",
    srcs = ["model_main.cc"],
    copts = UNOPTIMIZED,
    deps = [
        ":model",
        "//tools/cli",
    ],
)
