"""Readers of Delta tables that we did not write. Each gives a table's rows as dictionaries."""

import os
from urllib.parse import quote

import chdb
import pyarrow
from deltalake import DeltaTable, QueryBuilder

from support.quoting import literal


def by_deltalake(address, version=None):
    """Only its query engine knows deletion vectors."""
    query = QueryBuilder().register("t", DeltaTable(address, version=version))
    return pyarrow.table(query.execute("SELECT * FROM t").read_all()).to_pylist()


def by_chdb(address):
    if address.startswith("s3://"):
        names = "AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
        endpoint, key, secret = (os.environ[name] for name in names)
        table = (
            f"deltaLake('{endpoint}/{quote(address.removeprefix('s3://'))}', '{key}', '{secret}')"
        )
    else:
        table = f"deltaLakeLocal({literal(address)})"
    settings = "session_timezone = 'UTC', output_format_arrow_string_as_string = 0"
    return chdb.query(f"SELECT * FROM {table} SETTINGS {settings}", "ArrowTable").to_pylist()


READERS = by_deltalake, by_chdb
