"""The plugins that scripts/test puts in WAL2JSON_LIBRARY_DIR, by the names that slots know."""

import os
from pathlib import Path

OURS = "wal2json"
ORACLE = "wal2json_oracle"  # Debian's wal2json, which only a server from apt has
RELEASE = "wal2json_release"  # our released commit, which only a copy with its history has


def library_file(plugin):
    return Path(os.environ["WAL2JSON_LIBRARY_DIR"]) / f"{plugin}.so"
