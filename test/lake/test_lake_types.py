"""Types and names."""

import datetime
import json
import struct

import chdb
import pytest
from deltalake import DeltaTable, QueryBuilder

from support.chance import EFFORT
from support.delta_readers import by_deltalake
from support.lake import Lake
from support.quoting import identifier

TYPES = {
    "boolean": ("true", "boolean"),
    "smallint": ("-32768", "short"),
    "integer": ("2147483647", "integer"),
    "bigint": ("-9223372036854775808", "long"),
    "real": ("1.17549435e-38", "float"),
    "double precision": ("-Infinity", "double"),
    "numeric(38,10)": ("-9999999999999999999999999999.9999999999", "decimal(38,10)"),
    "numeric(5)": ("12345", "decimal(5,0)"),
    "numeric(39,1)": ("1.5", "string"),
    "numeric": ("0.100000000000000000000000000000000000000000000010", "string"),
    "money": ("-92233720368547758.08", "decimal(19,2)"),
    "price": ("0.05", "decimal(6,2)"),
    "date": ("1969-12-31", "date"),
    "timestamp": ("2026-02-28 23:59:59.000001", "timestamp_ntz"),
    "timestamptz": ("1950-06-01 12:00:00.5+05:30", "timestamp"),
    "bytea": ("\\x00ff80", "binary"),
    "json": ('{"a":  1,\n "a": 2}', "string"),
    "jsonb": ("null", "string"),
    "interval": ("1 year 2 days 3 seconds", "string"),
    "uuid": ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "string"),
    "text[]": ('{"a,b",NULL,"NULL","","\\\\\\""}', "array<string>"),
    "numeric(4,2)[]": ("{1.50}", "array<decimal(4,2)>"),
    "jsonb[]": ('{"{\\"a\\": [1]}"}', "array<string>"),
    "pair": ('(1,"{x,""y z""}")', "struct<integer,array<string>>"),
    "pair[]": ('{"(1,)",NULL}', "array<struct<integer,array<string>>>"),
    "box[]": ("{(1,1),(0,0);(2,2),(1,1)}", "string"),
}


def name_of(type):
    if isinstance(type, str):
        return type
    parts = [field["type"] for field in type.get("fields", [])] or [type["elementType"]]
    return f"{type['type']}<{','.join(map(name_of, parts))}>"


def schema_of(lake, table):
    fields = json.loads(DeltaTable(lake.address(table)).schema().to_json())["fields"]
    return {field["name"]: name_of(field["type"]) for field in fields}


def test_types_are_native(lake):
    columns = ", ".join(f"c{n} {type}" for n, type in enumerate(TYPES))
    insert = (
        f"INSERT INTO t VALUES ({', '.join(['%s'] * len(TYPES))}); INSERT INTO t DEFAULT VALUES"
    )
    lake.db.run(f"""CREATE DOMAIN price AS numeric(6,2); CREATE TYPE pair AS (n int, words text[]);
        CREATE TABLE t ({columns}); ALTER TABLE t REPLICA IDENTITY FULL""")
    lake.db.run(insert, *[value for value, _ in TYPES.values()])
    lake.run()
    assert list(schema_of(lake, "t").values()) == [type for _, type in TYPES.values()]
    lake.assert_equal()
    lake.follow("UPDATE t SET c2 = 1")


def test_a_value_that_its_type_cannot_hold_is_kept_as_text(lake):
    lake.readers = [by_deltalake]  # ClickHouse has no dates past 2299
    lake.db.run("""CREATE TABLE t (day date PRIMARY KEY, at timestamptz, n numeric(4,1), a int[]);
        INSERT INTO t VALUES ('2026-01-01', '2026-01-01Z', 1, '{1}')""")
    lake.run()
    said = lake.follow("""INSERT INTO t VALUES ('infinity', '-infinity', 'NaN', '{{1},{2}}'),
        ('0044-03-15 BC', '12345-01-01Z', 2, '[0:0]={1}')""")
    assert said.count("Each such value is in the new column") == 4
    row = next(row for row in lake.rows("t") if row["day__text"] == "infinity")
    assert row == {
        "day": datetime.date.max,
        "at": datetime.datetime.min.replace(tzinfo=datetime.UTC),
        "n": None,
        "a": None,
        "day__text": "infinity",
        "at__text": "-infinity",
        "n__text": "NaN",
        "a__text": "{{1},{2}}",
    }
    assert "new column" not in lake.follow("UPDATE t SET n = 3 WHERE day <> '2026-01-01'")
    lake.follow("ALTER TABLE t RENAME at TO since; ALTER TABLE t ADD b int DEFAULT 5")


def test_floats_are_read_back_as_the_server_prints_them(lake, chance):
    """A table with no key finds its rows by that text."""
    doubles = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(2000 * EFFORT)]
    rounds = [
        f"{digits}e{power}" for digits in range(1, 400) for power in (-5, 5, 7, 9, 14, 21, 23)
    ]
    lake.db.run("CREATE TABLE t (a float8, b real); ALTER TABLE t REPLICA IDENTITY FULL")
    lake.db.run("INSERT INTO t SELECT unnest(%s::float8[])", doubles)
    lake.db.run(
        "INSERT INTO t SELECT v::float8, v::real FROM unnest(%s) v", [*rounds, "-0", "5e-45"]
    )
    lake.run()
    lake.assert_equal()
    lake.follow("DELETE FROM t")


@pytest.mark.parametrize(
    "name", ["a b", "../..", "%41+=?#", "Ünï", "'\"\\\n", "_delta_log", ".wal2json"]
)
def test_any_name_is_safe(lake, name):
    quoted = identifier(name)
    lake.readers = [by_deltalake] if "\n" in name or "." in name else lake.readers
    lake.db.run(f"""CREATE SCHEMA {quoted}; CREATE TYPE pair AS ({quoted} int);
        CREATE TABLE {quoted}.{quoted} ({quoted} int PRIMARY KEY, p pair);
        INSERT INTO {quoted}.{quoted} VALUES (1, '(1)'), (2, '(2)')""")
    lake.run()
    lake.follow(f"UPDATE {quoted}.{quoted} SET p = '(3)' WHERE {quoted} = 1")


def test_names_that_differ_only_in_case_are_told_apart(lake):
    lake.db.run("""CREATE TABLE t (é int PRIMARY KEY, "É" int, __partition int);
        CREATE TABLE "T" ();
        INSERT INTO t VALUES (1, 2, 3); INSERT INTO "T" DEFAULT VALUES""")
    lake.run()
    assert lake.rows("t") == [{"é": 1, "É_2": 2, "__partition": 3}]
    assert lake.rows("T") == [{"__none": None}]
    names = "\u0394\u03a3", "\u03b4\u03c2", "\u0130", "i\u0307"
    lake.follow("ALTER TABLE t " + ", ".join(f'ADD "{name}" int' for name in names))


def test_statistics_bound_the_values(lake):
    lake.db.run("""CREATE TABLE t (id int PRIMARY KEY, s text, n numeric(6,2), d date,
        at timestamptz);
        INSERT INTO t VALUES (1, 'a"', -0.5, '2026-01-02', '2026-01-01 00:00:00.0004Z'),
            (5, NULL, 3, '1999-01-01', '2026-01-01 00:00:01.0004Z')""")
    lake.run()
    assert json.loads(lake.commits("t")[0]["add"][0]["stats"]) == {
        "numRecords": 2,
        "minValues": {
            "id": 1,
            "s": 'a"',
            "n": -0.5,
            "d": "1999-01-01",
            "at": "2026-01-01T00:00:00Z",
        },
        "maxValues": {
            "id": 5,
            "s": 'a"',
            "n": 3,
            "d": "2026-01-02",
            "at": "2026-01-01T00:00:01.001Z",
        },
        "nullCount": {"id": 0, "s": 1, "n": 0, "d": 0, "at": 0},
    }


def test_no_reader_skips_a_nan(lake):
    lake.db.run("CREATE TABLE t (f float8); INSERT INTO t VALUES ('NaN'), (1)")
    lake.run()
    table = QueryBuilder().register("t", DeltaTable(lake.address("t")))
    assert table.execute("SELECT f FROM t WHERE f <> 1").read_all().num_rows == 1
    by_chdb = f"SELECT f FROM deltaLakeLocal('{lake.address('t')}') WHERE f <> 1"
    assert chdb.query(by_chdb).bytes() == b"nan\n"


def test_keys_that_differ_only_in_damaged_text(new_db, tmp_path):
    lake = Lake(new_db("ENCODING SQL_ASCII"), tmp_path, [by_deltalake])
    lake.db.run(r"""CREATE EXTENSION wal2json; CREATE TABLE t (id text PRIMARY KEY, v int);
        INSERT INTO t VALUES (E'a\xe9', 1), (E'a\xe8', 2), (E'a\xe7', 3), (E'b\xe7', 4)""")
    lake.run()
    lake.db.run("UPDATE t SET v = v + 1 WHERE v = 4; UPDATE t SET v = v + 1 WHERE v = 5")
    assert "copied" not in lake.run()
    lake.db.run("DELETE FROM t WHERE v = 2")
    lake.run()
    assert sorted(row["v"] for row in lake.rows("t")) == [1, 3, 6]
