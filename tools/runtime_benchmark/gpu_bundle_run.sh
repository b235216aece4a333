#!/usr/bin/env bash
# The entry point of the bundle that gpu_bundle.sh makes.
#   run [test | benchmark [MODEL.onnx]...]    (default: both)
# FERRY_DEVICE=cuda:N picks a GPU, and cuda-emulated tries the tests without one.
set -euo pipefail

bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
device=${FERRY_DEVICE:-cuda}
what=${1:-both}
if [[ ! $what =~ ^(test|benchmark|both)$ ]]; then
  echo "usage: run [test | benchmark [MODEL.onnx]...]" >&2
  exit 2
fi
TEST_TMPDIR=$(mktemp -d)
export TEST_TMPDIR FERRY_ONNXRUNTIME=$bundle/bin/libonnxruntime.so
trap 'rm -rf "$TEST_TMPDIR"' EXIT

# One clear error if there is no GPU, instead of one from each test.
"$bundle/bin/product" "$device" 64 >/dev/null

if [[ $what != benchmark ]]; then
  FERRY_TEST_DEVICES=$device FERRY_NODE_TEST=$bundle/node_tests/test_abs/model.onnx \
    "$bundle/bin/runtime_test" --gtest_brief=1 --gtest_filter='-OnnxRuntime.*'
fi
if [[ $what != test ]]; then
  "$bundle/bin/product" "$device"
  "$bundle/bin/models" --devices="cpu,$device" --threads=0 "${@:2}"
fi
