# shellcheck shell=bash
# Finding, or installing, a PostgreSQL server with its headers.

SUPPORTED_MAJORS=(13 14 15 16 17 18)
DEBIAN_SERVERS=/usr/lib/postgresql

# use_postgres [MAJOR]
# Exports PG_CONFIG and sets PG_MAJOR and PG_BIN. With no major, an existing PG_CONFIG holds, and
# failing that the system's own server is used.
use_postgres() {
  local major=${1:-}
  if [[ -n $major ]]; then
    [[ " ${SUPPORTED_MAJORS[*]} " == *" $major "* ]] ||
      die "PostgreSQL \"$major\" is not one of ${SUPPORTED_MAJORS[*]}; for another, set PG_CONFIG"
    if [[ -x $DEBIAN_SERVERS/$major/bin/postgres || $major == "$(debian_major)" ]]; then
      use_debian_postgres "$major"
    else
      use_conda_postgres "$major"
    fi
  elif [[ -z ${PG_CONFIG:-} ]]; then
    major=$(debian_major)
    if [[ -n $major ]]; then use_debian_postgres "$major"; else PG_CONFIG=pg_config; fi
  fi

  local path
  path=$(command -v "$PG_CONFIG") ||
    die "\"$PG_CONFIG\" not found: install PostgreSQL with its server headers, or set PG_CONFIG"
  PG_CONFIG=$(realpath --no-symlinks "$path")
  export PG_CONFIG
  PG_BIN=$("$PG_CONFIG" --bindir)
  PG_MAJOR=$("$PG_CONFIG" --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/')
  [[ -x $PG_BIN/postgres ]] || die "\"$PG_CONFIG\" leads to no server: $PG_BIN/postgres is missing"
  ((PG_MAJOR >= SUPPORTED_MAJORS[0])) ||
    die "PostgreSQL $PG_MAJOR is too old: ${SUPPORTED_MAJORS[0]} or later is needed"
}

# Prints the newest major that apt has installed, or else the one it would. Elsewhere, nothing.
debian_major() {
  local servers=("$DEBIAN_SERVERS"/[1-9][0-9]/bin/postgres)
  if ((${#servers[@]})); then
    basename "${servers[-1]%/bin/postgres}"
  elif command -v apt-get >/dev/null; then
    say "Asking apt which PostgreSQL this system ships"
    apt_update
    apt-cache depends postgresql | sed -n 's/^ *Depends: postgresql-\([0-9]*\)$/\1/p'
  fi
}

use_debian_postgres() {
  local major=$1
  require_packages "postgresql-$major=$DEBIAN_SERVERS/$major/bin/postgres" \
    "postgresql-server-dev-$major=/usr/include/postgresql/$major/server/postgres.h"
  PG_CONFIG=$DEBIAN_SERVERS/$major/bin/pg_config
}

# These servers live outside the checkout, which the user that runs them may be unable to read.
use_conda_postgres() {
  local major=$1 home=/var/tmp/wal2json-postgres-$EUID
  [[ -e $home ]] || install -d -m 755 "$home"
  [[ -O $home && ! -L $home ]] || die "$home is not yours, so its programs will not be run"
  PG_CONFIG=$home/$major/bin/pg_config
  (
    flock 9 # another run may be halfway through the same installation
    [[ -x $PG_CONFIG ]] && exit
    umask 022
    install_from_conda_forge "PostgreSQL $major" "postgresql=$major" "$home/$major" \
      "set PG_CONFIG to a server of your own"
  ) 9<"$home"
}
