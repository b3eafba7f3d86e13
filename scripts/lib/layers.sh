# shellcheck shell=bash
# Holds the source to the design in docs/architecture.md.

# A folder may include its own headers and those of the lines below it. Folders that share a line
# do not know each other.
LAYERS=(
  "command/app"
  "command/engine command/sources command/destinations"
  "command/encodings command/pg command/store"
  "command/model"
  "command/base"
  "plugin"
  "plugin/decoding plugin/functions"
  "plugin/rows"
  "plugin/plan"
  "plugin/values"
  "plugin/server/workarounds"
  "plugin/server"
  "wal2json/format"
  "wal2json/options"
  "wal2json/filter wal2json/values"
  "wal2json/json"
  "wal2json"
)

# check_layers ROOT
# Prints each breach in the tree at ROOT, and fails if there is one.
check_layers() (
  cd "$1" || exit
  ! { upward_includes && known_formats && unexplained_headers && unexplained_workarounds; } | grep .
)

upward_includes() {
  local -A depth
  local index folder file header own used
  for index in "${!LAYERS[@]}"; do
    for folder in ${LAYERS[index]}; do depth[$folder]=$index; done
  done
  while IFS=\" read -r file header _; do
    file=${file%%:*}
    own=${file/#src\/core/src\/wal2json}
    own=${own#*/}
    own=${own%/*} used=${header%/*}
    # In the command, a layer may have folders.
    [[ ! $own =~ ^command/[^/]+ ]] || own=${BASH_REMATCH[0]}
    [[ ! $used =~ ^command/[^/]+ ]] || used=${BASH_REMATCH[0]}
    if [[ ! -v depth[$own] || ! -v depth[$used] ]]; then
      echo "$file: $own or $used is not one of the layers"
    elif [[ $own != "$used" ]] && ((${depth[$used]} <= ${depth[$own]})) ||
      [[ $used == command/encodings && $own =~ engine|sources ]]; then
      echo "$file: $own must not include $header"
    fi
  done < <(grep -r '^#include "\(command\|plugin\|wal2json\)/' include src)
}

known_formats() {
  grep -rnE 'format_version|format/format[0-9]' src/plugin |
    sed 's/$/: only the core knows the formats/' || true
}

unexplained_headers() {
  find include src -name '*.h' -exec awk \
    'FNR == 3 && !/^\/\/ / { print FILENAME ": a header opens with what it is for" }' {} +
}

unexplained_workarounds() {
  local header label name
  for header in src/plugin/server/workarounds/*.h; do
    for label in Fault Majors Test; do
      grep -q "^// $label: " "$header" || echo "$header: it has no \"$label:\""
    done
    sed -n 's|^// Test: \(.*\)\.$|\1|p' "$header" | while read -r name; do
      [[ -f $name ]] || grep -rqF "def $name(" test || echo "$header: there is no test $name"
    done
  done
}
