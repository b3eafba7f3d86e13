# shellcheck shell=bash
# The released plugin and command, built from the project's history for the tests of upgrades.
# Without the history there are none, and the tests that need them are skipped.

RELEASED_COMMIT=7baab75
RELEASE_SOURCE=$ROOT/build/release-$RELEASED_COMMIT

# Puts wal2json_release.so in WAL2JSON_LIBRARY_DIR, and exports WAL2JSON_RELEASE_SOURCE.
build_release() {
  local folder=$RELEASE_SOURCE/build/${WAL2JSON_LIBRARY_DIR##*/}
  have_release || return 0
  build_from_release "$folder" wal2json -DPG_CONFIG="$PG_CONFIG" -DWAL2JSON_TESTS=OFF
  cp "$folder/wal2json.so" "$WAL2JSON_LIBRARY_DIR/wal2json_release.so"
  export WAL2JSON_RELEASE_SOURCE=$RELEASE_SOURCE
}

# Exports the program's path as WAL2JSON_RELEASED_COMMAND.
build_released_command() {
  local folder=$RELEASE_SOURCE/build/command
  have_release || return 0
  require_command_libraries
  build_from_release "$folder" wal2json_command -DWAL2JSON_PLUGIN=OFF -DWAL2JSON_COMMAND=ON
  export WAL2JSON_RELEASED_COMMAND=$folder/bin/wal2json
}

# build_from_release FOLDER TARGET CMAKE_OPTION...
build_from_release() {
  [[ -d $1 ]] || say "Building $2 of the release $RELEASED_COMMIT"
  quietly cmake -S "$RELEASE_SOURCE" -B "$1" -G Ninja "${@:3}"
  quietly cmake --build "$1" --target "$2"
}

have_release() {
  if [[ -d $RELEASE_SOURCE ]] || unpack_release "$RELEASE_SOURCE"; then return; fi
  say "Commit $RELEASED_COMMIT is not in this copy's history: comparisons with it will be skipped"
  return 1
}

# unpack_release FOLDER
unpack_release() {
  [[ -e $ROOT/.git ]] || return
  require_packages git
  git -C "$ROOT" cat-file -e "$RELEASED_COMMIT^{commit}" 2>/dev/null || return
  mkdir -p "$1.part" && git -C "$ROOT" archive "$RELEASED_COMMIT" | tar -x -C "$1.part" &&
    mv "$1.part" "$1"
}
