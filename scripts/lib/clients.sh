# shellcheck shell=bash
# The real consumers that test/clients runs, installed under build/clients at pinned versions.

CLIENTS=$ROOT/build/clients

require_java() { require_packages default-jdk-headless=javac maven=mvn; }

require_debezium() {
  require_java
  require_client debezium3 install_java
}

# A broker, what makes its certificates, and the Python that has its client.
require_kafka() {
  require_java
  require_packages openssl kcat
  require_venv "$CLIENTS/python" "$ROOT/test/clients/requirements.txt"
  require_client kafka install_jars
}

require_clients() {
  require_kafka
  require_packages pgcopydb nodejs=node npm
  require_client node install_node_packages
  require_client debezium install_java
  require_debezium
  require_client flink install_java
  require_client jdbc_sink install_jars
  require_client lake install_lake_readers
  require_server OpenSearch opensearch 3.5.0
  require_server Valkey valkey-server 9.1.0
  require_extension
}

# require_server TITLE PACKAGE VERSION
require_server() {
  [[ -n $(echo "$CLIENTS/$2/conda-meta/$2-$3"-*.json) ]] ||
    install_from_conda_forge "$1" "$2=$3" "$CLIENTS/$2"
}

# Debian has PostGIS for its server, and conda-forge has pgvector for PostgreSQL 18.
require_extension() {
  local prefix=${PG_BIN%/bin} extensions
  extensions=$("$PG_CONFIG" --sharedir)/extension
  if [[ $PG_BIN == "$DEBIAN_SERVERS"/* ]]; then
    require_packages "postgresql-$PG_MAJOR-postgis-3=$extensions/postgis.control"
  elif [[ $PG_MAJOR == 18 && $prefix == /var/tmp/wal2json-postgres-* && ! -e $extensions/vector.control ]]; then
    quietly micromamba install --yes --prefix "$prefix" --override-channels --channel conda-forge \
      --freeze-installed pgvector
  fi
}

# require_client NAME INSTALLER
# Runs the installer in a new copy of the folder test/clients/NAME, unless that was done already.
require_client() {
  local source=$ROOT/test/clients/$1 folder=$CLIENTS/$1
  diff --recursive "$source" "$folder/installed" &>/dev/null && return
  say "Installing ${folder#"$ROOT"/}"
  rm -rf "$folder"
  cp -R "$source" "$folder"
  (cd "$folder" && quietly "$2") || die "could not install what test/clients/$1 names"
  cp -R "$source" "$folder/installed"
}

install_node_packages() { npm ci --ignore-scripts --no-audit --no-fund; }

install_jars() {
  MAVEN_OPTS="-Xmx256m -XX:TieredStopAtLevel=1" mvn --batch-mode --quiet -DoutputDirectory=lib \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
}

# DuckDB's makers offer its extensions only on their own site. Without that, its tests are skipped.
install_lake_readers() {
  require_venv "$PWD/python" "$PWD/requirements.txt" && install_jars || return
  if python/bin/python -c 'import duckdb; duckdb.sql("INSTALL delta")'; then
    touch has_duckdb_delta
  fi
}

install_java() { install_jars && javac -proc:none -Xlint:all,-path -Werror -cp 'lib/*' ./*.java; }
