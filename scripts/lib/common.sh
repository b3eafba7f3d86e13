# shellcheck shell=bash
# What every script starts with: strict mode, the project's root, messages and the other libraries.

set -euo pipefail
shopt -s inherit_errexit nullglob

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 2
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]*$/s/^# \{0,1\}//p' "$0"; }

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    printf '%s\n' "$output" >&2
    return 1
  }
}

source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/postgres.sh"
source "$ROOT/scripts/lib/build.sh"
source "$ROOT/scripts/lib/cluster.sh"
source "$ROOT/scripts/lib/command.sh"
source "$ROOT/scripts/lib/oracle.sh"
source "$ROOT/scripts/lib/python.sh"
