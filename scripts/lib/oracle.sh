# shellcheck shell=bash
# The oracle: the system's packaged wal2json, which comparisons run as a black box. It is unpacked
# and renamed, never installed, because it has the same name as ours.

# Puts wal2json_oracle.so in WAL2JSON_LIBRARY_DIR. Only a server from apt has one.
fetch_oracle() {
  local oracle=$WAL2JSON_LIBRARY_DIR/wal2json_oracle.so package=postgresql-$PG_MAJOR-wal2json
  local folder=$ROOT/build/oracle/$PG_MAJOR
  local unpacked=$folder$DEBIAN_SERVERS/$PG_MAJOR/lib/wal2json.so
  if [[ $PG_BIN != "$DEBIAN_SERVERS"/* ]]; then
    rm -f "$oracle"
  elif [[ -f $unpacked ]] || unpack_package "$package" "$folder"; then
    cp "$unpacked" "$oracle"
  else
    say "Could not download $package: comparisons with it will be skipped"
  fi
}

# unpack_package PACKAGE FOLDER
unpack_package() (
  say "Downloading $1 to compare with"
  mkdir -p "$2" && cd "$2" &&
    { apt-get download "$1" &>/dev/null || { apt_update && quietly apt-get download "$1"; }; } &&
    dpkg -x ./*.deb . && rm ./*.deb
)
