# Stands in for the repositories and modules that Bazel itself would download.
# Source this file from Bash, after prefix.sh.

# Makes the modules that need no content of Ferry's, and prints their folder.
ferry_stand_in_modules() {
  local bazel=$1 modules=$1/share/ferry-modules base staging name
  if [[ ! -d $modules ]]; then
    base=$(echo "$bazel"/share/bazel/install/*/platforms) base=${base%/*}
    staging=$(mktemp -d "$modules.XXXXXX") || return 1
    for name in $(sed -n '/repo_name = None/d; s/^bazel_dep(name = "\([^"]*\)".*/\1/p' "$base/embedded_tools/MODULE.bazel"); do
      mkdir "$staging/$name"
      echo "module(name = \"$name\")" >"$staging/$name/MODULE.bazel"
    done
    cp -R "$base/platforms" "$staging/" || return 1
    cat >"$staging/platforms/MODULE.bazel" <<'END'
module(name = "platforms")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
END
    mv -T "$staging" "$modules" 2>/dev/null || rm -rf "$staging" # Another run was first.
  fi
  echo "$modules"
}

# ferry_offline_options SHIMS BAZEL_PREFIX prints lines for a .bazelrc.
ferry_offline_options() {
  local shims=$1 modules folder
  modules=$(ferry_stand_in_modules "$2") || return 1
  echo "common --repository_disable_download --lockfile_mode=off"
  echo "common --registry='file://${modules// /%20}'"
  for folder in "$shims"/{bazel_skylib,rules_cc,rules_python}; do
    echo "common --override_repository='${folder##*/}=$folder'"
  done
  for folder in "$modules"/* "$shims"/{rules_cc,rules_python}; do # The last one counts.
    echo "common --override_module='${folder##*/}=$folder'"
  done
}
