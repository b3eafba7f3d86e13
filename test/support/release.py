"""The files of our released commit, and format 3's records as far as that commit knew them.

They are there for a test that has the fixture `release`.
"""

import functools
import json
import os
from pathlib import Path


def released_file(path=""):
    return Path(os.environ["WAL2JSON_RELEASE_SOURCE"]) / path


@functools.cache
def released_fields():
    """From the release's JSON Schema: the fields of a record, and of the objects in its lists."""
    objects = json.loads(released_file("docs/format-3.schema.json").read_text())["definitions"]
    fields = {name: each.get("properties", {}) for name, each in objects.items()}
    return {
        "record": {name for each in fields.values() if "action" in each for name in each},
        "columns": set(fields["column"]),
        "tables": {*fields["truncated_table"], *fields["snapshot_table"]},
    }


def parts_of(text):
    """The very text of each element of a compact array, or of each name and value of an object."""
    decoder, start = json.JSONDecoder(), 1
    while start < len(text) - 1:
        _, end = decoder.raw_decode(text, start)
        yield text[start:end]
        start = end + 1


def without_added_fields(text, kind="record"):
    fields, parts, kept = released_fields(), parts_of(text), []
    for quoted_name, value in zip(parts, parts, strict=True):
        name = json.loads(quoted_name)
        if name not in fields[kind]:
            continue
        if name in fields:
            value = f"[{','.join(without_added_fields(each, name) for each in parts_of(value))}]"
        kept.append(f"{quoted_name}:{value}")
    return f"{{{','.join(kept)}}}"
