# shellcheck shell=bash
# The tests of string escaping, built for 64-bit ARM so that they reach its NEON kernel.

NEON_TESTS=$ROOT/build/neon/escape_tests

build_neon_tests() (
  local compiler=aarch64-linux-gnu-g++ googletest=/usr/src/googletest/googletest
  require_test_libraries
  require_packages qemu-user=qemu-aarch64 "g++-aarch64-linux-gnu=$compiler"
  say "Building the escaping tests for aarch64"
  mkdir -p "${NEON_TESTS%/*}"
  cd "${NEON_TESTS%/*}" || exit

  compile() { ccache "$compiler" -std=c++20 -I"$ROOT/include" -I"$ROOT/test" -c "$@"; }
  compile -I"$googletest" "$googletest/src/gtest-all.cc" &
  local background=$! source
  compile "$googletest/src/gtest_main.cc"
  for source in src/core/json/{buffer,escape,utf8}.cpp test/support/random.cpp \
    test/unit/{escape,utf8}_test.cpp; do
    compile -O2 -Wall -Wextra -Werror "$ROOT/$source"
  done
  wait "$background"
  # Linked statically, so that the emulator needs no libraries for ARM.
  quietly "$compiler" -static ./*.o -o "$NEON_TESTS"
)
