# Sets up the workspaces of `run`, under $scratch.

# vendor NAME PATH... copies parts of the pinned libraries into vendor/NAME.
vendor() {
  local name=$1 libraries path
  libraries=$(ferry_prefix libraries "${FERRY_LIBRARY_PACKAGES[@]}") || return
  shift
  for path in "$@"; do
    mkdir -p "vendor/$name/${path%%/*}" && cp -RL "$libraries"/$path "vendor/$name/${path%%/*}" || return
  done
}

# enter TEMPLATE [NAME] makes a checkout of a workspace the current folder.
enter() {
  local folder=$scratch/$release/${2:-$1}
  mkdir -p "${folder%/*}" && cp -R "$here/$1" "$folder" && cd "$folder" || return
  sed -i "s|/path/to/|$scratch/|; s|COMMIT|$commit|" WORKSPACE MODULE.bazel
  touch WORKSPACE.bzlmod # Keeps Bzlmod from also reading WORKSPACE.
  cp -R "$here/app" "$here/plugin" .
  cp "$root/examples/c_backend/c_backend.h" plugin
  cp "$root/examples/digits/model.pt2" app/digits.pt2
  cp "$root/examples/digits/images.npz" app
  cp "$root/tests/nn/fixtures/linear.pt" app/scorer.pt
  cp -R "$root/tests/checkpoints/fixtures/llama_sharded" app/llama
  if [[ -d vendor ]]; then
    vendor abseil include/absl 'lib/libabsl_*.so.*' &&
      vendor eigen 'include/eigen3/*' &&
      vendor onnx include/onnx 'lib/libonnx.so' 'lib/libonnx_proto.so' &&
      vendor protobuf include/google 'include/utf8_*.h' 'lib/libprotobuf.so.*' 'lib/libutf8_*.so.*' lib/libz.so.1
  fi
}

# Stops the workspace's server and deletes its outputs. The disk cache stays.
leave() {
  if [[ $PWD == "$scratch"/* ]]; then plain_bazel clean --expunge >/dev/null 2>&1; fi
  cd "$root" || exit 1
}
