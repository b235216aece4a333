load("@ferry_cuda//:toolkit.bzl", "CUDA_ROOT")
load("//tools:build_defs.bzl", "ferry_library")
load(":nvcc.bzl", "cuda_object")

ferry_library(
    name = "sources",
    hdrs = glob([
        "*.cuh",
        "*.h",
    ]),
    deps = [
        "//runtime/device",
        "//runtime/kernels",
    ],
)

cuda_object(
    name = "native",
    src = "native.cu",
    library = ":sources",
    tags = ["manual"],
)

ferry_library(
    name = "cuda",
    srcs = [
        "emulated.cc",
        "emulator.cc",
        "fiber.cc",
        ":native" if CUDA_ROOT else "absent.cc",
    ],
    # fiber.cc must come before any header.
    files_per_unit = 1,
    visibility = [
        "//runtime:__subpackages__",
        "//tools/runtime_benchmark:__pkg__",
    ],
    deps = [
        ":sources",
        "@ferry_cuda//:cudart",
    ],
)

filegroup(
    name = "tests",
    srcs = glob(["*_test.cc"]),
    visibility = ["//runtime:__pkg__"],
)
