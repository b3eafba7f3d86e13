# shellcheck shell=bash
# Building the wal2json command, once for all majors.

require_command_libraries() {
  require_packages pkg-config libcli11-dev=/usr/include/CLI/CLI.hpp \
    libpq-dev=/usr/include/postgresql/libpq-fe.h librdkafka-dev=/usr/include/librdkafka/rdkafka.h \
    libsimdjson-dev=/usr/include/simdjson.h libzstd-dev=/usr/include/zstd.h \
    libfmt-dev=/usr/include/fmt/format.h nlohmann-json3-dev=/usr/include/nlohmann/json.hpp \
    libtomlplusplus-dev=/usr/include/toml++/toml.h libsqlite3-dev=/usr/include/sqlite3.h \
    libssl-dev=/usr/include/openssl/hmac.h libxxhash-dev=/usr/include/xxhash.h \
    prometheus-cpp-dev=/usr/include/prometheus/exposer.h \
    libcurl4-openssl-dev=/usr/include/"$HOSTTYPE"-linux-gnu/curl/curl.h \
    libroaring-dev=/usr/include/roaring/roaring.hh zlib1g-dev=/usr/include/zlib.h
}

# Debian 12 has no Apache Arrow, so its libraries come from Apache's own wheel. This sets
# ARROW_OPTION, for CMake.
require_arrow() {
  require_venv "$ROOT/build/arrow" "$ROOT/scripts/arrow-requirements.txt"
  ARROW_OPTION=-DWAL2JSON_PYARROW=$(echo "$ROOT"/build/arrow/lib/python*/site-packages/pyarrow)
}

# build_command FOLDER [CMAKE_OPTION...]
# Exports the program's path as WAL2JSON_COMMAND.
build_command() {
  local folder=$1
  require_command_libraries
  require_arrow
  say "Building the wal2json command"
  PG_CONFIG='' configure "$folder" -DWAL2JSON_PLUGIN=OFF -DWAL2JSON_COMMAND=ON "$ARROW_OPTION" \
    "${@:2}"
  build "$folder" wal2json_command
  export WAL2JSON_COMMAND=$ROOT/build/$folder/bin/wal2json
}
