# shellcheck shell=bash
# A server built with assertions, from the source package of the system's own major version.

# The extensions that the suites load.
ASSERT_SERVER_CONTRIB=(test_decoding citext hstore)

# Like use_postgres. The server is built once, and kept beside those from conda-forge.
use_assert_postgres() {
  local major home=/var/tmp/wal2json-postgres-$EUID
  major=$(debian_major)
  [[ -n $major ]] || die "there is no apt here: build a server with --enable-cassert, and set PG_CONFIG"
  [[ -e $home ]] || install -d -m 755 "$home"
  [[ -O $home && ! -L $home ]] || die "$home is not yours, so its programs will not be run"
  local prefix=$home/$major-assert folder=$ROOT/build/assert-server
  if [[ ! -e $prefix/complete ]]; then
    require_packages gcc make bzip2 libxml2-dev=/usr/include/libxml2/libxml/parser.h
    rm -rf "$folder" "$prefix"
    fetch_server_source "postgresql-$major" "$folder"
    build_assert_server "$folder/source" "$prefix"
    rm -rf "$folder"
  fi
  export PG_CONFIG=$prefix/bin/pg_config
  use_postgres ""
}

# fetch_server_source PACKAGE FOLDER
# Unpacks it in FOLDER/source. apt gets lists of its own, so that the system's stay as they are.
fetch_server_source() (
  say "Downloading the source of $1"
  mkdir -p "$2"/{lists/partial,parts,source} && cd "$2" || exit
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    "Release: $(. /etc/os-release && echo "$VERSION_CODENAME")" "Component: main" |
    sort -u >sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list"
    -o "Dir::Etc::SourceParts=$PWD/parts" -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
  quietly "${apt[@]}" update
  quietly "${apt[@]}" source --download-only "$1"
  tar -xf ./*.orig.tar.bz2 -C source --strip-components=1
)

# build_assert_server SOURCE PREFIX
# It is not optimized, because compiling it takes longer than the quick set takes to run.
build_assert_server() (
  say "Building a server with assertions in $2, which takes some minutes"
  cd "$1" || exit
  umask 022
  quietly ./configure --prefix="$2" --enable-cassert --with-libxml --without-readline \
    --without-zlib CFLAGS=-O0
  local part
  for part in . "${ASSERT_SERVER_CONTRIB[@]/#/contrib/}"; do
    quietly make --silent -j "$(nproc)" -C "$part" install
  done
  touch "$2/complete"
)
