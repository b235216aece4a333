#!/usr/bin/env bash
# Builds the `ferry` command, and puts it with its libraries in a new folder that
# can be moved anywhere.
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
source tools/package/bundle.sh

./bazelw build //tools:ferry >&2
ferry_bundle "$folder" bazel-bin/tools/ferry
