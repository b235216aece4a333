#!/usr/bin/env bash
# Builds a relocatable archive of the `ferry` command.
#   archive.sh [ARCHIVE]    (default: ferry.tar.gz)
set -euo pipefail

if (($# > 1)) || [[ ${1:-} == -* ]]; then
  echo "usage: archive.sh [ARCHIVE]    (default: ferry.tar.gz)" >&2
  exit 2
fi
archive=${1:-ferry.tar.gz}
if [[ -d $archive || ! -w $(dirname "$archive") ]]; then
  echo "error: cannot write $archive; it must name a file in a folder that exists" >&2
  exit 1
fi
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

"$(dirname "${BASH_SOURCE[0]}")/folder.sh" "$staging/ferry"
tar --create --gzip --sort=name --owner=0 --group=0 --directory "$staging" ferry >"$staging/archive"
mv "$staging/archive" "$archive"
echo "Wrote $archive ($(du -h "$archive" | cut -f1)). Unpack it anywhere and run ferry/bin/ferry."
