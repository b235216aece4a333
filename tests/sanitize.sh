#!/usr/bin/env bash
# Builds with Clang's sanitizers, in an output folder of its own.
#
#   tests/sanitize.sh address [TEST...]        The suite under ASan and UBSan.
#   tests/sanitize.sh thread                   Concurrent exports under TSan.
#   tests/sanitize.sh fuzz SECONDS [TARGET...] libFuzzer under ASan and UBSan.
#   tests/sanitize.sh runs COUNT TARGET...     The same, for a number of inputs.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
source third_party/packages.sh
source tools/setup/prefix.sh

clang=$(ferry_prefix sanitizers "${FERRY_SANITIZER_PACKAGES[@]}")
export PATH=$PATH:$clang/bin
export LSAN_OPTIONS="suppressions='$PWD/tests/lsan.supp'"
export TSAN_OPTIONS="suppressions='$PWD/tests/tsan.supp'"
# Protobuf's headers mark its containers and arenas, but its library, which was
# built without ASan, does not take the marks off.
export ASAN_OPTIONS=detect_container_overflow=0:allow_user_poisoning=0
digest=$(cksum <<<"$PWD")
work=$FERRY_CACHE/sanitize-${digest%% *}

# bazel CONFIG COMMAND ARGUMENT...
bazel() {
  CC=$clang/bin/clang-22 FERRY_CUDA='' ./bazelw --output_base="$work/$1" --max_idle_secs=60 \
    "$2" --config="$1" --symlink_prefix="$work/$1-" "${@:3}"
}

# fuzz LIMIT [TARGET...], where LIMIT is a flag of libFuzzer.
fuzz() {
  local limit=$1 fuzzer=$work/asan-bin/tests/fuzz/fuzzer status=0 target
  shift
  bazel asan build //tests/fuzz:fuzzer
  for target in ${*:-$("$fuzzer")}; do
    mkdir -p "$work/corpus/$target" "$work/findings"
    FERRY_FUZZ=$target FERRY_FUZZ_CORPUS=$work/corpus/$target "$fuzzer" "$work/corpus/$target" \
      "$limit" -timeout=60 -rss_limit_mb=4096 \
      -artifact_prefix="$work/findings/$target-" 2>"$work/$target.log" || status=1
    echo "$target: $(grep -E '^Done|^SUMMARY' "$work/$target.log") ($work/$target.log)"
  done
  return $status
}

case ${1:-} in
  address) if (($# > 1)); then bazel asan test "${@:2}"; else bazel asan test //...; fi ;;
  thread) bazel tsan test //tests:end_to_end_test --test_filter='*Threads*:*Concurrent*' ;;
  fuzz) fuzz "-max_total_time=${2:?give the seconds for each target}" "${@:3}" ;;
  runs) fuzz "-runs=${2:?give the number of inputs for each target}" "${@:3}" ;;
  *)
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
