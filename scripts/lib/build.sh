# shellcheck shell=bash
# Building with CMake, in folders under build/.

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1
  shift
  quietly cmake -S "$ROOT" -B "$ROOT/build/$folder" -G Ninja -DPG_CONFIG="$PG_CONFIG" "$@"
}

# build FOLDER TARGET...
build() {
  local folder=$1
  shift
  quietly cmake --build "$ROOT/build/$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target "$@"
}

# build_plugin FOLDER [CMAKE_OPTION...]
# Builds for the server of use_postgres, and has new clusters load the result.
build_plugin() {
  say "Building wal2json for $("$PG_CONFIG" --version)"
  configure "$@" -DWAL2JSON_TESTS=OFF
  build "$1" wal2json
  export WAL2JSON_LIBRARY_DIR=$ROOT/build/$1
}
