#!/usr/bin/env bash
# Builds the `ferry` command, and puts it with its libraries in a new folder that
# can be moved to any system with glibc 2.28 or later.
#   folder.sh FOLDER
set -euo pipefail

if (($# != 1)) || [[ -e $1 ]]; then
  echo "usage: folder.sh FOLDER, where FOLDER does not exist yet" >&2
  exit 2
fi
folder=$(realpath -m "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source third_party/packages.sh
source tools/setup/prefix.sh
source tools/setup/toolchain.sh
source tools/package/bundle.sh

if ferry_cross_compiles; then
  echo "error: a package for $FERRY_PROCESSOR must be built on such a machine" >&2
  exit 1
fi
# Another compiler would build for this machine's C library.
env -u CC ./bazelw build //tools:ferry >&2
ferry_bundle "$folder" bazel-bin/tools/ferry
python=$(ferry_prefix pip "${FERRY_PIP_PACKAGES[@]}")/bin/python
lief=$(ferry_pip_folder "$python" lief "${FERRY_ELF_PACKAGES[@]}")
PYTHONPATH=$lief "$python" -B tools/package/manylinux.py "$folder"

# Where each shell looks under a prefix such as /usr/local.
while read -r shell file; do
  mkdir -p "$folder/share/${file%/*}"
  "$folder/bin/ferry" completion "$shell" >"$folder/share/$file"
done <<'END'
bash bash-completion/completions/ferry
fish fish/vendor_completions.d/ferry.fish
zsh zsh/site-functions/_ferry
END
