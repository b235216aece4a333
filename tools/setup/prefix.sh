# Installs conda-forge packages into Ferry's cache. Source this file from Bash.

FERRY_CACHE=${FERRY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ferry}

ferry_installer() {
  local tool
  for tool in micromamba mamba conda; do
    if command -v "$tool"; then return; fi
  done
  # Shell hooks define these as functions, which scripts do not inherit.
  for tool in "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    if [[ -x $tool ]]; then
      echo "$tool"
      return
    fi
  done
  cat >&2 <<'END'
Ferry installs Bazel and its libraries from conda-forge, and found none of
micromamba, mamba and conda on PATH. micromamba is a single file; to get it, see
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
END
  return 1
}

# ferry_prefix NAME PACKAGE... prints the folder that holds the packages, after
# installing them if needed. The folder is named after the pins, so checkouts
# with different pins can share one cache.
ferry_prefix() {
  local name=$1 digest prefix installer
  shift
  digest=$(printf '%s\n' "$@" | cksum)
  prefix=$FERRY_CACHE/$name-${digest%% *}
  if [[ ! -e $prefix/.ready ]]; then
    installer=$(ferry_installer) || return 1
    mkdir -p "$FERRY_CACHE" || return 1
    (
      if command -v flock >/dev/null; then flock 9; fi
      if [[ -e $prefix/.ready ]]; then exit 0; fi
      echo "Installing $* into $prefix" >&2
      rm -rf "$prefix" # What an interrupted installation left.
      "$installer" create --yes --quiet --prefix "$prefix" \
        --override-channels --channel conda-forge "$@" >&2 && touch "$prefix/.ready"
    ) 9>"$prefix.lock" || return 1
  fi
  echo "$prefix"
}

# ferry_pip_folder PYTHON NAME PACKAGE... is ferry_prefix for PyPI: it prints a
# cached folder for PYTHONPATH that holds these packages and no others.
ferry_pip_folder() {
  local python=$1 name=$2 digest folder
  shift 2
  digest=$(printf '%s\n' "$python" "$@" | cksum)
  folder=$FERRY_CACHE/$name-${digest%% *}
  (
    if command -v flock >/dev/null; then flock 9; fi
    if [[ -e $folder/.ready ]]; then exit 0; fi
    rm -rf "$folder" # What an interrupted installation left.
    "$python" -m pip install --quiet --root-user-action ignore --no-deps \
      --target "$folder" "$@" >&2 && touch "$folder/.ready"
  ) 9>"$folder.lock" && echo "$folder"
}
