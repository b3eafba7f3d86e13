#!/usr/bin/env python3
"""Keeps an OpenSearch index for each table, with a document for each row by its column id.

wal2json stream -d shop --slot search --create --snapshot -o add-tables=public.products \\
    --exec 'to_opensearch.py http://localhost:9200'
"""

import json
import sys
import urllib.parse
import urllib.request
from typing import Any

Record = dict[str, Any]


def post(path: str, lines: list[Record]) -> None:
    """Exits unless all of it is done, and so has the whole batch sent again."""
    body = "".join(json.dumps(line) + "\n" for line in lines).encode()
    request = urllib.request.Request(sys.argv[1] + path, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        answer = json.load(response)
    if answer.get("errors") or answer.get("failures"):
        sys.exit(json.dumps(answer)[:1000])


def index_of(table: Record) -> str:
    return f"{table['schema']}.{table['table']}".lower()


def actions_for(change: Record) -> list[Record]:
    old, new = change.get("key") or change.get("old"), change.get("new")
    actions: list[Record] = []
    if "unchanged" in change:
        sys.exit(f"{index_of(change)} has large values, so it needs REPLICA IDENTITY FULL")
    if old and (not new or new["id"] != old["id"]):
        actions.append({"delete": {"_index": index_of(change), "_id": str(old["id"])}})
    if new:
        actions += [{"index": {"_index": index_of(change), "_id": str(new["id"])}}, new]
    return actions


def empty(table: Record) -> None:
    index = urllib.parse.quote(index_of(table), safe="")
    post(f"/{index}/_refresh?ignore_unavailable=true", [])
    post(f"/{index}/_delete_by_query?ignore_unavailable=true", [{"query": {"match_all": {}}}])


def main() -> None:
    actions: list[Record] = []
    for record in map(json.loads, sys.stdin):
        if record["action"] in ("I", "U", "D"):
            actions += actions_for(record)
        elif record["action"] in ("T", "snapshot_start", "gone"):
            if actions:
                post("/_bulk", actions)
            actions = []
            for table in record["tables"] if record["action"] == "T" else [record]:
                empty(table)
    if actions:
        post("/_bulk", actions)


if __name__ == "__main__":
    main()
