#!/usr/bin/env python3
"""Deletes the key SCHEMA.TABLE:ID of each row that changes. Its arguments are valkey-cli's.

wal2json stream -d shop --slot cache --create --exec 'invalidate_valkey.py -p 6379'
"""

import json
import re
import subprocess
import sys
from typing import Any

Record = dict[str, Any]

DELETE_MATCHES = (
    "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('UNLINK', key) end"
)


def prefix_of(table: Record) -> str:
    return f"{table['schema']}.{table['table']}:"


def commands_for(record: Record) -> list[list[str]]:
    """Any other news of a table, such as a new column or a truncate, may outdate all its keys."""
    rows = [
        record[part]
        for part in ("key", "old", "new")
        if record["action"] in "IUD" and part in record
    ]
    if rows and all("id" in row for row in rows):
        return [["UNLINK", f"{prefix_of(record)}{row['id']}"] for row in rows]
    tables = record.get("tables") or [record] * ("table" in record)
    patterns = [re.sub(r"[][*?\\]", r"\\\g<0>", prefix_of(table)) + "*" for table in tables]
    return [["EVAL", DELETE_MATCHES, "0", pattern] for pattern in patterns]


def in_protocol(command: list[str]) -> bytes:
    words = [word.encode() for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def main() -> None:
    commands = [each for line in sys.stdin for each in commands_for(json.loads(line))]
    pipe = ["valkey-cli", *sys.argv[1:], "--pipe"]
    data = b"".join(map(in_protocol, commands))
    sys.exit(subprocess.run(pipe, input=data, stdout=subprocess.DEVNULL).returncode)


if __name__ == "__main__":
    main()
