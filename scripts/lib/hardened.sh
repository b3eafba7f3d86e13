# shellcheck shell=bash
# What scripts/test does for --sanitize, --assertions and --threads. Each mode adds its name
# to WAL2JSON_HARDENING, which the pytest mark not_under reads.

# The server tests that --quick runs, as pytest's -k expressions. Between them they reach every
# writer of values, every path that an error unwinds, and every way in which a plan is let go.
# shellcheck disable=SC2034 # scripts/test reads it
QUICK_SET=(
  test_faults test_format3_values test_random_changes test_concurrent_ddl test_split_size
  test_filters_in_walsender test_reassembly test_transactions_in_progress test_invalid_text
  test_pipeline test_plan_inputs test_schema_changes.py test_snapshots.py test_column_lists
  test_trimmed_rows test_error_details
)

# The server is not built with the sanitizer, whose library must be loaded before all others.
preload_sanitizer() {
  WAL2JSON_SERVER_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)"
  # Left alone, it starts in the first malloc. In Debian's server that comes under a lock of
  # gettext, which the sanitizer also takes, and the server hangs. An empty library starts it first.
  local starter=$TMPDIR/start_sanitizer.so
  c++ -shared -fsanitize=address -Wl,-z,initfirst -x c++ /dev/null -o "$starter"
  chmod 755 "$starter"
  WAL2JSON_SERVER_PRELOAD+=" $starter"
  # The server never frees at exit, and measures its stack by the addresses of local variables.
  export WAL2JSON_SERVER_PRELOAD ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0
  export WAL2JSON_HARDENING+=" sanitizers"
}

# See test/modules/discard_caches.cpp.
discard_caches_while_decoding() {
  export WAL2JSON_SERVER_SETTINGS="shared_preload_libraries = 'discard_caches'
discard_caches.per_run = $((100 * ${WAL2JSON_EFFORT:-1}))
log_replication_commands = on"
  export WAL2JSON_HARDENING+=" assertions"
}

# Tests expect the command to be killed or to fail, so its findings go to files.
sanitize_threads() {
  build_command command-threads -DWAL2JSON_TESTS=OFF -DCMAKE_CXX_FLAGS=-fsanitize=thread
  install -d -m 777 "$TMPDIR/races"
  export TSAN_OPTIONS="log_path=$TMPDIR/races/race exitcode=0"
  export WAL2JSON_HARDENING+=" threads"
}

report_races() {
  local races=("$TMPDIR"/races/*)
  ((${#races[@]})) || return 0
  cat "${races[@]}" >"$REPORTS/races.log"
  grep '^SUMMARY' "$REPORTS/races.log" | sort | uniq -c
  die "ThreadSanitizer has findings, which are in ${REPORTS#"$ROOT"/}/races.log"
}
