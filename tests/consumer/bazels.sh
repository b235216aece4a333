# Runs Bazel 7, 8 or 9, as $release says, in the $mode WORKSPACE or Bzlmod.

source "$root/tools/setup/offline.sh"

# Installs compile_once, and sets $compiler. Its path is part of Bazel's cache keys,
# so it is the same in every run.
install_compiler() {
  local clang digest
  clang=$(ferry_prefix tidy "${FERRY_TIDY_PACKAGES[@]}")/bin/clang-22 || return
  digest=$(cksum <<<"$clang $(<"$here/compile_once")")
  compiler=$FERRY_CACHE/consumer-${digest%% *}/cc
  mkdir -p "${compiler%/*}/objects" && ln -sfn "$clang" "${compiler%/*}/clang" &&
    install -C "$here/compile_once" "$compiler"
}

# Prints the prefix of Bazel 8. conda-forge lacks two Java tools that this
# package depends on and no C++ build runs, so it is installed by its address.
bazel_8_prefix() {
  local prefix installer address
  prefix=$(ferry_prefix bazel-8 "${FERRY_BAZEL_8_DEPENDENCIES[@]}") || return
  if [[ ! -x $prefix/bin/bazel-real ]]; then
    installer=$(ferry_installer) || return
    address=$("$installer" search --json --override-channels --channel conda-forge "$FERRY_BAZEL_8_PACKAGE" |
      sed -n 's/.*"url": "\(.*\)".*/\1/p' | head -n 1)
    "$installer" install --yes --quiet --prefix "$prefix" "$address" >&2 || return
  fi
  echo "$prefix"
}

# Makes the repositories whose functions Bazel 8 calls after a WORKSPACE file. Here
# they do nothing.
make_idle_repositories() {
  local file function
  while read -r file function; do
    mkdir -p "$scratch/idle/${file%/*}"
    touch "$scratch/idle/${file%/*}/BUILD" "$scratch/idle/${file%%/*}/WORKSPACE"
    printf 'def %s():\n    pass\n' "$function" >"$scratch/idle/$file"
  done <<'END'
bazel_features/deps.bzl bazel_features_deps
com_google_protobuf/protobuf_deps.bzl protobuf_deps
rules_java/java/repositories.bzl rules_java_toolchains
rules_java/java/rules_java_deps.bzl rules_java_dependencies
rules_python/python/repositories.bzl py_repositories
END
  echo 'package(default_visibility = ["//visibility:public"])
toolchain_type(name = "none")
toolchain(name = "autodetecting_toolchain", toolchain = "none", toolchain_type = "none")' \
    >"$scratch/idle/rules_python/python/BUILD"
}

# later_bazel COMMAND ARGUMENT... is to Bazel 8 and 9 what bazelw is to Bazel 7.
later_bazel() {
  local prefix folder
  if ((release == 8)); then prefix=$(bazel_8_prefix); else prefix=$(ferry_prefix bazel "${FERRY_BAZEL_9_PACKAGES[@]}"); fi || return
  {
    echo "build --disk_cache='$FERRY_CACHE/actions' --define='CC=$compiler' --linkopt=-lstdc++ --linkopt=-lm"
    # A workspace loads its rules from their modules, as Bazel 9 requires.
    echo "common --incompatible_autoload_externally="
    ferry_offline_options "$root/third_party/shims" "$prefix" | grep -v override_repository
    for folder in "$here"/stand_ins/{rules_shell,"bazel_$release"/*}; do
      echo "common --override_module='${folder##*/}=$folder'"
    done
    if ((release == 8)); then # For its WORKSPACE mode.
      make_idle_repositories
      for folder in "$here"/stand_ins/{rules_shell,bazel_8/*} "$scratch"/idle/*; do
        echo "common --override_repository='${folder##*/}=$folder'"
      done
    fi
  } >"$scratch/bazelrc" || return
  JAVA_HOME=$prefix/lib/jvm "$prefix/bin/bazel-real" --output_user_root="$prefix/share/bazel" \
    --bazelrc="$scratch/bazelrc" "$@"
}

plain_bazel() {
  if ((release == 7)); then CC=$compiler "$root/bazelw" "$@"; else later_bazel "$@"; fi
}

# The download is of a file:// archive.
bazel() {
  local flags=(--noenable_bzlmod --enable_workspace)
  if [[ $mode == Bzlmod ]]; then flags=(--enable_bzlmod --noenable_workspace); fi
  plain_bazel "$1" "${flags[@]}" --norepository_disable_download --noshow_progress "${@:2}"
}

# The same, with one build of Ferry for both the rules and the workspace's programs.
quick_bazel() {
  bazel "$1" --@ferry//tools/rules:reuse_target_build \
    --sandbox_writable_path="${compiler%/*}/objects" "${@:2}"
}
