# The checks of `run`. Each is called in a workspace, with `set -e`.

manual_quotes_these_files() {
  local files block blocks
  files=$(cat "$here"/{app/*,*/WORKSPACE,*/MODULE.bazel,vendored/.bazelrc})
  mapfile -d '' blocks < <(
    awk '/^```/ { if (inside) printf "%c", 0; inside = /^```./; next } inside' "$root/docs/bazel.md"
  )
  test "${#blocks[@]}" -gt 0
  for block in "${blocks[@]}"; do
    test "${files/"${block%$'\n'}"/}" != "$files"
  done
}

analyses() {
  bazel build --nobuild //... @ferry//tools:ferry
}

has_cuda_only_on_request() {
  bazel cquery 'deps(@ferry//tools:ferry)' >targets
  grep runtime/cuda:absent.cc targets
  lacks runtime/cuda:native targets
  mkdir -p toolkit/{bin,lib}
  printf '#!/bin/sh\necho stand-in\n' | install /dev/stdin toolkit/bin/nvcc
  touch toolkit/lib/libcudart_static.a
  bazel cquery --repo_env="FERRY_CUDA=$PWD/toolkit" 'deps(@ferry//tools:ferry)' >targets
  grep runtime/cuda:native targets
  bazel aquery --repo_env="FERRY_CUDA=$PWD/toolkit" @ferry//runtime/cuda:native >actions
  grep -m 1 native_include/ferry/core/tensor/half.h actions
}

uses_its_own_libraries() {
  bazel cquery 'deps(//app:all)' >targets
  for library in abseil eigen onnx protobuf; do
    grep "//vendor:$library " targets
    lacks "ferry_libraries//:$library " targets
  done
}

builds_and_passes_its_tests() {
  quick_bazel test --test_output=errors //... @ferry//tools:ferry
  test -s bazel-bin/app/digits_for_edge.onnx.data
  grep 'on cuda-emulated' bazel-testlogs/app/scorer_test/test.log
  grep 'on onnxruntime' bazel-testlogs/app/digits_test/test.log
  grep onnx/model.onnx bazel-bin/app/chat/genai_config.json
  grep LlamaModel bazel-bin/app/features/config.json
  grep -q 'ferry.precision..int8' bazel-bin/app/digits_int8.onnx
  grep -q 'ferry.target..tensorrt' bazel-bin/app/digits_for_tensorrt.onnx
  grep -q 'ferry.target..web' bazel-bin/app/features/onnx/model.onnx
  grep '^205 20 12$' bazel-testlogs/plugin/perceptron_test/test.log
  cp -f bazel-bin/app/{digits,scorer}.onnx "$scratch"
}

# Another process, in another folder, writes the bytes that the action wrote.
runs_the_command() {
  quick_bazel run @ferry//tools:ferry -- \
    export app/digits.pt2 -o again.onnx --opset 18 --dynamic image:0=batch
  cmp again.onnx bazel-bin/app/digits.onnx
}

runs_its_own_backend() {
  quick_bazel run //app:my_ferry -- export app/digits.pt2 -o edge.onnx --backend edge >summary
  grep 'opset 13, edge backend' summary
}

# A remote executor has only the declared inputs and a C library.
has_hermetic_actions() {
  quick_bazel aquery 'mnemonic("OnnxExport|Cpp.*", deps(//app:all))' | grep -vF "${compiler%/*}" >actions
  grep -m 1 OnnxExport actions
  lacks "$FERRY_CACHE|$scratch" actions
  cp -RL bazel-bin/app/digits_test.sh.runfiles remote
  ldd remote/ferry*/tools/ferry >libraries
  grep "libstdc++.* => $PWD/remote/" libraries
  lacks "not found|$FERRY_CACHE" libraries
  (cd remote/_main && env -i app/digits_test.sh)
}

fails_for_a_wrong_export() {
  if quick_bazel test //app:digits_test --test_arg=--{rtol,atol}=0; then return 1; fi
  grep '^error: the export differs from the source' bazel-testlogs/app/digits_test/test.log
}

fails_with_the_cause() {
  mkdir wrong
  echo 'Not a model.' >wrong/notes.txt
  cp -R app/{digits.pt2,llama} wrong
  cat >wrong/BUILD <<'END'
load("@ferry//tools/rules:defs.bzl", "onnx_export", "onnx_export_checkpoint")
onnx_export_checkpoint(name = "shardless", srcs = glob(["llama/*.json"]))
onnx_export(name = "notes", model = "notes.txt")
onnx_export(name = "two_files", model = "digits.pt2", flags = ["--external-data"])
onnx_export(name = "noisy", model = "noisy.txt", strict = True)
END
  echo 'graph(%x: f32[2]) { %y = aten::rand_like(%x) return %y }' >wrong/noisy.txt
  if quick_bazel build --keep_going //wrong:all 2>errors; then return 1; fi
  grep '^error: wrong/notes.txt: ' errors
  grep '^error: .*set external_data = True' errors
  grep '^error: the shard model-.* is missing' errors
  grep '^error: verification is strict, .* random' errors
}

takes_exports_from_the_cache() {
  quick_bazel build //app:{digits,scorer} --execution_log_json_file=spawns
  test "$(grep -c '"mnemonic": "OnnxExport"' spawns)" = 2
  grep -m 1 '"runner": "disk cache hit"' spawns
  lacks '"cacheHit": false' spawns
  cmp bazel-bin/app/digits.onnx "$scratch/digits.onnx"
  cmp bazel-bin/app/scorer.onnx "$scratch/scorer.onnx"
}
