# shellcheck shell=bash
# Readers of Delta tables that we did not write, and an S3 server.

# shellcheck disable=SC2034 # the scripts use it
LAKE_PYTHON=$ROOT/build/lake/bin/python
SEAWEEDFS_VERSION=4.18

require_lake_readers() { require_venv "$ROOT/build/lake" "$ROOT/test/lake/requirements.txt"; }

# Exports the program's path as WAL2JSON_WEED.
require_s3_server() {
  local prefix=$ROOT/build/seaweedfs-$SEAWEEDFS_VERSION
  export WAL2JSON_WEED=$prefix/bin/weed
  [[ -x $WAL2JSON_WEED ]] ||
    install_from_conda_forge SeaweedFS "seaweedfs=$SEAWEEDFS_VERSION" "$prefix"
}
