# Picks the compiler and the libraries for the processor that FERRY_PROCESSOR
# names, by default this machine's. Source this file from Bash, after prefix.sh.

FERRY_PROCESSOR=${FERRY_PROCESSOR:-$(uname -m)}

ferry_cross_compiles() {
  [[ $FERRY_PROCESSOR != "$(uname -m)" ]]
}

# Prints what the path of each program of the pinned compiler starts with.
ferry_compiler() {
  local packages prefix
  case "$FERRY_PROCESSOR on $(uname -m)" in
    'x86_64 on x86_64') packages=("${FERRY_X86_64_COMPILER_PACKAGES[@]}") ;;
    'aarch64 on x86_64' | 'aarch64 on aarch64') packages=("${FERRY_AARCH64_COMPILER_PACKAGES[@]}") ;;
    *)
      echo "error: Ferry has no compiler for $FERRY_PROCESSOR on $(uname -m). It builds on" \
        "x86_64 and aarch64, and for aarch64 on x86_64." >&2
      return 1
      ;;
  esac
  prefix=$(ferry_prefix compiler "${packages[@]}") || return 1
  echo "$prefix/bin/$FERRY_PROCESSOR-conda-linux-gnu-"
}

# Prints the prefix of the libraries: FERRY_LIBRARIES, or else the pinned ones.
ferry_libraries() {
  local platform=()
  if ferry_cross_compiles; then platform=(--platform linux-aarch64); fi
  if [[ -n ${FERRY_LIBRARIES:-} ]]; then
    echo "$FERRY_LIBRARIES"
  else
    ferry_prefix libraries "${platform[@]}" "${FERRY_LIBRARY_PACKAGES[@]}"
  fi
}

# Prints the folder of the CUDA toolkit: FERRY_CUDA if that is set, or else the one
# whose nvcc is on PATH. Fails if there is none.
ferry_cuda() {
  local nvcc
  if [[ -n ${FERRY_CUDA+set} ]]; then
    [[ -n $FERRY_CUDA ]] && echo "$FERRY_CUDA"
  else
    nvcc=$(command -v nvcc) && nvcc=$(readlink -f "$nvcc") && echo "${nvcc%/bin/nvcc}"
  fi
}

# Prints lines for a .bazelrc. Bazel itself uses the compiler that CC names.
ferry_toolchain_options() {
  local compiler
  if [[ -z ${CC:-} ]]; then
    compiler=$(ferry_compiler) || return 1
    echo "common --repo_env='CC=${compiler}gcc' --repo_env='AR=${compiler}ar'"
    echo "build --action_env='NVCC_CCBIN=${compiler}g++'"
  fi
  if ferry_cross_compiles; then
    echo "build --platforms=//tools/setup:aarch64 --platform_suffix=aarch64"
    echo "build --extra_toolchains=//tools/setup:aarch64_compiler"
  fi
}
