# What the tests that are written in Bash share. Source this file first.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/third_party/packages.sh"
source "$root/tools/setup/prefix.sh"

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
status=0

# check FUNCTION [PLACE] runs it until its first failure, and prints one line
# "ok NAME" or "FAILED NAME".
check() {
  local start=$SECONDS
  (
    set -ex
    "$1"
  ) >"$scratch/log" 2>&1
  # An `if` around the subshell would turn off its -e.
  case $? in
    0) echo "ok $* ($((SECONDS - start)) s)" ;;
    *)
      tail -n 40 "$scratch/log"
      echo "FAILED $*"
      status=1
      ;;
  esac
}

# lacks PATTERN FILE. (`! grep` would not stop a function.)
lacks() {
  if grep -E -m 3 "$1" "$2"; then return 1; fi
}

# Makes the git repository $scratch/ferry and the archive $scratch/ferry.tar.gz
# of the working tree, and sets $commit.
publish_ferry() {
  mkdir "$scratch/ferry" || return
  (
    cd "$root" && git ls-files -z --cached --others --exclude-standard |
      tar --create --null --files-from=- --ignore-failed-read
  ) | tar --extract --directory "$scratch/ferry" || return
  local git=(git -C "$scratch/ferry" -c user.name=test -c user.email=test@localhost)
  "${git[@]}" init --quiet && "${git[@]}" add --all && "${git[@]}" commit --quiet -m Ferry &&
    "${git[@]}" archive --output "$scratch/ferry.tar.gz" HEAD &&
    commit=$("${git[@]}" rev-parse HEAD)
}
