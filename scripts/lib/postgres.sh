# shellcheck shell=bash
# Finding, or installing, a PostgreSQL server with its headers.

SUPPORTED_MAJORS=(13 14 15 16 17 18)
# The earliest release of each that conda-forge can install.
declare -A OLDEST_RELEASES=([13]=13.2 [14]=14.1 [15]=15.1 [16]=16.0 [17]=17.0 [18]=18.0)
DEBIAN_SERVERS=/usr/lib/postgresql

# use_postgres [MAJOR]
# Exports PG_CONFIG and sets PG_MAJOR and PG_BIN. With no major, an existing PG_CONFIG holds, and
# failing that the system's own server is used.
use_postgres() {
  local major=${1:-}
  if [[ -n $major ]]; then
    require_supported "$major"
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
  require_supported "$PG_MAJOR"
  [[ -x $PG_BIN/postgres ]] || die "\"$PG_CONFIG\" leads to no server: $PG_BIN/postgres is missing"
}

# require_supported MAJOR
require_supported() {
  [[ -n ${OLDEST_RELEASES[$1]:-} ]] ||
    die "wal2json supports PostgreSQL ${SUPPORTED_MAJORS[0]} to ${SUPPORTED_MAJORS[-1]}, not $1:" \
      "choose one of those majors, or set PG_CONFIG to its pg_config"
}

# Prints the newest supported major that apt has installed, or else the one that it would install.
# Elsewhere, nothing.
debian_major() {
  local major installed=
  for major in "${SUPPORTED_MAJORS[@]}"; do
    [[ ! -x $DEBIAN_SERVERS/$major/bin/postgres ]] || installed=$major
  done
  if [[ -n $installed ]]; then
    echo "$installed"
  elif command -v apt-get >/dev/null; then
    say "Asking apt which PostgreSQL this system ships"
    apt_update
    # This prints the package's own record. What "apt-cache depends" prints is translated.
    apt-cache show --no-all-versions postgresql |
      sed -nE 's/^Depends:.* postgresql-([0-9]+)\b.*/\1/p'
  fi
}

use_debian_postgres() {
  local major=$1
  require_supported "$major"
  require_packages "postgresql-$major=$DEBIAN_SERVERS/$major/bin/postgres" \
    "postgresql-server-dev-$major=/usr/include/postgresql/$major/server/postgres.h"
  PG_CONFIG=$DEBIAN_SERVERS/$major/bin/pg_config
}

# Only a server from apt has pg_repack.
require_repack() {
  [[ $PG_BIN != "$DEBIAN_SERVERS"/* ]] ||
    require_packages "postgresql-$PG_MAJOR-repack=$PG_BIN/pg_repack"
}

# use_conda_postgres MAJOR[.MINOR]
# These servers live outside the checkout, which the user that runs them may be unable to read.
use_conda_postgres() {
  local version=$1 home=/var/tmp/wal2json-postgres-$EUID
  [[ -e $home ]] || install -d -m 755 "$home"
  [[ -O $home && ! -L $home ]] || die "$home is not yours, so its programs will not be run"
  PG_CONFIG=$home/$version/bin/pg_config
  (
    flock 9 # another run may be halfway through the same installation
    [[ -x $PG_CONFIG ]] && exit
    umask 022
    install_from_conda_forge "PostgreSQL $version" "postgresql=$version" "$home/$version" \
      "set PG_CONFIG to a server of your own"
  ) 9<"$home"
}
