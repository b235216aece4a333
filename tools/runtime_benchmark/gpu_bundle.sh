#!/usr/bin/env bash
# Packs the runtime's tests and benchmarks, with every library and file that they
# need, for a GPU host that has neither Bazel nor a network.
#   gpu_bundle.sh [ARCHIVE]    (default: ferry-gpu.tar.gz)
set -euo pipefail

archive=$(realpath -m "${1:-ferry-gpu.tar.gz}")
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cd "$here/../.."
source third_party/packages.sh
source tools/setup/prefix.sh
source tools/setup/toolchain.sh
source tools/package/bundle.sh

./bazelw build //runtime:runtime_test //tools/runtime_benchmark:{models,product}
if [[ $(bazel-bin/tools/runtime_benchmark/product cuda 1 2>&1) == *'no GPU support'* ]]; then
  echo "This build has no GPU support. Put nvcc on PATH, or set FERRY_CUDA." >&2
  exit 1
fi

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
bundle=$staging/ferry-gpu
runfiles=bazel-bin/runtime/runtime_test.runfiles
# The tests of fused and quantized operators take their expected values from ONNX Runtime.
ferry_bundle "$bundle" bazel-bin/runtime/runtime_test bazel-bin/tools/runtime_benchmark/{models,product} \
  "$runfiles/ferry_onnxruntime/libonnxruntime.so"
install "$here/gpu_bundle_run.sh" "$bundle/run"
cp -RL "$runfiles/ferry_node_tests/node" "$bundle/node_tests"

tar -czf "$archive" -C "$staging" ferry-gpu
echo "Wrote $archive ($(du -h "$archive" | cut -f1)). Unpack it on the GPU host and start ferry-gpu/run."
