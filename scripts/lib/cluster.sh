# shellcheck shell=bash
# Throwaway clusters. Each is one private folder: data/, lib/, server/, server.log and the only
# socket.

# The command prefix that runs the server's programs, which refuse to run as root.
as_server_user=(setpriv)
((EUID != 0)) || as_server_user+=(--reuid=nobody --regid="$(id -g nobody)" --clear-groups)

# The user's own settings must neither lead a client to another server nor change what it sees.
forget_client_settings() {
  local name
  for name in "${!PG@}"; do
    [[ $name == PG_* ]] || unset "$name"
  done
}

# cluster_create [SETTING...]
# Prints the folder of a new cluster, which can load every library in WAL2JSON_LIBRARY_DIR. A
# setting is a line of postgresql.conf.
cluster_create() {
  local libraries=("${WAL2JSON_LIBRARY_DIR:?}"/*.so) folder
  ((${#libraries[@]})) || die "no library in $WAL2JSON_LIBRARY_DIR: build the plugin first"
  folder=$(mktemp -d --tmpdir wal2json.XXXXXX)
  if cluster_fill "$folder" "${libraries[@]}"; then
    printf '%s\n' "$@" >>"$folder/data/postgresql.conf"
    echo "$folder"
  else
    rm -rf "$folder"
    die "could not create a cluster in $folder; TMPDIR chooses another place"
  fi
}

# cluster_fill FOLDER LIBRARY...
cluster_fill() (
  local folder=$1
  shift
  forget_client_settings
  # Copies, because the server's user may be unable to read the checkout.
  install -D -t "$folder/lib" "$@" &&
    mirror_server "$folder/server" &&
    cd "$folder" &&
    { ((EUID != 0)) || chown -R --no-dereference nobody: .; } &&
    cluster_init &&
    cluster_settings "$folder" >>data/postgresql.conf
)

# mirror_server FOLDER
# Before 18 a server finds extensions only beside its own program. So this lays out a copy of that
# program under FOLDER, among links to all else that it needs, and adds our extension's files.
mirror_server() {
  local mirror=$1 share libraries folder entry
  { read -r share && readarray -t libraries; } < <("$PG_CONFIG" --sharedir --libdir --pkglibdir)
  local others=()
  for entry in "$share"/*; do
    [[ $entry == */extension ]] || others+=("$entry")
  done
  mkdir -p "$mirror$PG_BIN" "$mirror$share/extension" &&
    copy_server_program "$mirror" "$share" &&
    ln -s -t "$mirror$share" "${others[@]}" &&
    ln -s -t "$mirror$share/extension" "$share"/extension/* &&
    cp --remove-destination -t "$mirror$share/extension" \
      "${WAL2JSON_EXTENSION_DIR:-$ROOT/extension}"/* || return
  for folder in "${libraries[@]}"; do
    [[ -e $mirror$folder ]] ||
      { mkdir -p "$mirror${folder%/*}" && ln -s "$folder" "$mirror$folder"; } || return
  done
}

# copy_server_program FOLDER SHAREDIR
# conda-forge's builds do not look beside themselves, but in a path that the installer wrote into
# them, with room to spare. In the copy, FOLDER is put before that path in the same way.
copy_server_program() {
  local copy=$1$PG_BIN/postgres
  # shellcheck disable=SC2016 # the variables are Perl's
  mirror=$1 share=$2 perl -0777 -pe 'my $room = length $ENV{mirror};
    s/(\Q$ENV{share}\E)\0{$room}(?=\0)/$ENV{mirror}$1/g' <"$PG_BIN/postgres" >"$copy" &&
    chmod 755 "$copy"
}

run_initdb() {
  quietly "${as_server_user[@]}" env TZ=UTC "$PG_BIN/initdb" --pgdata=data --username=postgres \
    --auth=trust --encoding=UTF8 --no-locale --no-sync
}

# Makes ./data. Copying is far quicker than initdb, so if WAL2JSON_INITDB_CACHE names a folder, the
# first result for each server is kept there.
cluster_init() {
  [[ -n ${WAL2JSON_INITDB_CACHE:-} ]] || { run_initdb; return; }
  local kept=$WAL2JSON_INITDB_CACHE/initdb${PG_BIN//\//-}
  (
    flock 9 # tests that run side by side wait for the first
    [[ -d $kept ]] || { run_initdb && cp -a data "$kept.part" && mv "$kept.part" "$kept"; }
  ) 9>"$kept.lock" && { [[ -d data ]] || cp -a "$kept" data; }
}

cluster_settings() {
  local folder=${1//\'/\'\'} library plugins="pgoutput, test_decoding"
  cat <<SETTINGS
listen_addresses = ''
port = 5432
unix_socket_directories = '"$folder"'
dynamic_library_path = '$folder/lib:\$libdir'
wal_level = logical
max_replication_slots = 64
max_wal_senders = 32
max_prepared_transactions = 16
autovacuum = off
fsync = off
jit = off
${WAL2JSON_SERVER_SETTINGS:-}
SETTINGS
  # Newer minor releases insist on this setting, and older ones will not start with it.
  if [[ $("$PG_BIN/postgres" --describe-config) == *output_plugin_libraries* ]]; then
    for library in "$1"/lib/*.so; do plugins+=", $(basename "$library" .so)"; done
    echo "output_plugin_libraries = '$plugins'"
  fi
}

# cluster_serve FOLDER
# Becomes the server. It is out of reach of the terminal's Ctrl-C, and ends when its parent does.
cluster_serve() {
  forget_client_settings
  cd "$1" || exit
  exec setsid "${as_server_user[@]}" --pdeathsig=QUIT \
    env ${WAL2JSON_SERVER_PRELOAD:+"LD_PRELOAD=$WAL2JSON_SERVER_PRELOAD"} \
    "$PWD/server$PG_BIN/postgres" -D data </dev/null >>server.log 2>&1
}

# Starts a new cluster in the folder CLUSTER, and points client programs at it. The caller arranges
# for cluster_remove, with a trap on EXIT.
cluster_start() {
  CLUSTER=$(cluster_create "")
  cluster_serve "$CLUSTER" &
  server_pid=$!
  forget_client_settings
  export PGHOST=$CLUSTER PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
  local deadline=$((SECONDS + 120))
  until "$PG_BIN/pg_isready" --quiet; do
    if ((SECONDS > deadline)) || ! kill -0 "$server_pid" 2>/dev/null; then
      die "the server did not start: $(<"$CLUSTER/server.log")"
    fi
    sleep 0.05
  done
}

cluster_remove() {
  if [[ -n ${server_pid:-} ]]; then
    kill -QUIT "$server_pid" 2>/dev/null || true
    wait "$server_pid" || true
  fi
  [[ -z ${CLUSTER:-} ]] || rm -rf "$CLUSTER"
  server_pid='' CLUSTER=''
}

# Only this shell's own cluster is ever removed, whatever the environment holds.
server_pid='' CLUSTER=''
