# shellcheck shell=bash
# What scripts/test does to its servers for --sanitize and --assertions.

# Tests whose subject these modes change, as --gtest_filter patterns.
left_out=()

leave_out() {
  say "Leaving out $1: $2"
  left_out+=("$1")
}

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
  leave_out 'Library.*' "the library links to the sanitizers"
  leave_out 'RepeatedFaults.*' "the sanitizer holds on to freed memory"
}

# See test/modules/discard_caches.cpp.
discard_caches_while_decoding() {
  export WAL2JSON_SERVER_SETTINGS="shared_preload_libraries = 'discard_caches'
discard_caches.per_run = $((100 * ${WAL2JSON_EFFORT:-1}))
log_replication_commands = on"
  leave_out 'RepeatedFaults.*' "10,000 runs would take too long"
}
