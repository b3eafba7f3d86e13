# shellcheck shell=bash
# The released plugin, built from the project's history for test/server/test_release.py.

RELEASED_COMMIT=aeda34c

# Puts wal2json_release.so in WAL2JSON_LIBRARY_DIR. Without the history there is none, and the tests
# that need it are skipped.
build_release() {
  local source=$ROOT/build/release-$RELEASED_COMMIT
  local folder=$source/build/${WAL2JSON_LIBRARY_DIR##*/}
  if [[ ! -d $source ]] && ! unpack_release "$source"; then
    say "Commit $RELEASED_COMMIT is not in this copy's history: comparisons with it will be skipped"
    return
  fi
  quietly cmake -S "$source" -B "$folder" -G Ninja -DPG_CONFIG="$PG_CONFIG" -DWAL2JSON_TESTS=OFF
  [[ -f $folder/wal2json.so ]] || say "Building the release $RELEASED_COMMIT to compare with"
  quietly cmake --build "$folder" --target wal2json
  cp "$folder/wal2json.so" "$WAL2JSON_LIBRARY_DIR/wal2json_release.so"
}

# unpack_release FOLDER
unpack_release() {
  [[ -e $ROOT/.git ]] || return
  require_packages git
  git -C "$ROOT" cat-file -e "$RELEASED_COMMIT^{commit}" 2>/dev/null || return
  mkdir -p "$1.part" && git -C "$ROOT" archive "$RELEASED_COMMIT" | tar -x -C "$1.part" &&
    mv "$1.part" "$1"
}
