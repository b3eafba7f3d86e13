# shellcheck shell=bash
# PostgreSQL's own regression suite, which test/support/corpus.py runs as a workload.

# Exports WAL2JSON_CORPUS. The suite is fetched once, from the source package of the system's server.
require_corpus() {
  [[ $PG_MAJOR == "$(debian_major)" ]] ||
    die "--corpus needs the system's own PostgreSQL, since apt has the source of no other"
  local folder=$ROOT/build/corpus/$PG_MAJOR
  export WAL2JSON_CORPUS=$folder/regress
  [[ ! -d $WAL2JSON_CORPUS ]] || return 0

  require_packages gcc bzip2
  rm -rf "$folder"
  fetch_server_source "postgresql-$PG_MAJOR" "$folder/download"
  local source=$folder/download/source module
  # The C functions that the suite loads.
  for module in src/test/regress/regress contrib/spi/{autoinc,refint}; do
    quietly gcc -shared -fPIC -O1 -D_GNU_SOURCE -I"$("$PG_CONFIG" --includedir-server)" \
      -o "$source/src/test/regress/${module##*/}.so" "$source/$module.c"
  done
  mv "$source/src/test/regress" "$WAL2JSON_CORPUS"
  rm -rf "$folder/download"
}
