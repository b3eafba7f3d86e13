"""The writers that bypass the server's output functions write what those would.

Settings that a writer does not cover are here too: there it must give way.
"""

import json
from functools import partial

import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.workload import values
from support.workload.types import Type, array_of, one_of

SETTINGS = [
    "SET TimeZone = UTC",
    "SET TimeZone = 'America/New_York'; SET DateStyle = 'ISO, DMY'; SET extra_float_digits = 3",
    "SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY'; SET extra_float_digits = 0",
    "SET TimeZone = -3.5; SET DateStyle = Postgres; SET extra_float_digits = -15",
    "SET DateStyle = German; SET extra_float_digits = -3; SET bytea_output = escape",
]
ODD_ZONES = [
    "America/New_York",
    "Australia/Lord_Howe",  # summer time of half an hour
    "Africa/Monrovia",  # an offset with seconds, until 1972
    "Pacific/Apia",  # skipped a day
    "Europe/Dublin",  # winter time, in place of summer time
    "Africa/Casablanca",
    "AAA-15:30BBB-16:00:45,M3.2.0,M11.1.0",
    "AAA167",
    "AAA-167:59",
]
# More than the plugin keeps at a time, with all that an array or JSON must quote.
LABELS = ["", "NULL", "null", " ", "a b", '"', "\\", "{", "}", ",", "\n", "\v", "é😀", "x" * 63]
LABELS += [f"label{number}" for number in range(600)]
NUMBERS = {"int2", "int4", "int8", "oid", "numeric", "float4", "float8"}


def integers(low, high):
    powers = [
        sign * 10**power + step for power in range(19) for sign in (1, -1) for step in (0, -1)
    ]
    extremes = [str(number) for number in (low, high, *powers) if low <= number <= high]
    return partial(values.integer, low=low, high=high), extremes


FLOATS = ["0", "-0", "NaN", "Infinity", "-Infinity", "99999999999.9999", "0.00005", "0.1", "0.3"]
FLOATS += [f"1e{power}" for power in range(-7, 18)]
DAYS = ["0001-12-31 BC", "0001-01-01", "0005-02-29 BC", "1900-02-28", "1900-03-01", "1999-12-31"]
DAYS += ["2000-01-01", "2000-02-29", "2100-03-01", "9999-12-31", "10000-01-01"]
MOMENTS = [f"{each} {time}" for each in DAYS for time in ("00:00", "23:59:59.999999")]
MOMENTS += ["infinity", "-infinity", "4714-11-24 00:00 BC", "294276-12-31 23:59:59.999999"]

# For each type, a function that gives random input, and the type's extreme values.
TYPES = {
    "int2": integers(-(2**15), 2**15 - 1),
    "int4": integers(-(2**31), 2**31 - 1),
    "int8": integers(-(2**63), 2**63 - 1),
    "oid": integers(0, 2**32 - 1),
    "money": (
        lambda chance: f"{chance.randint(-(10 ** chance.randrange(17)), 10**6)}.25",
        ["0", "-0.01", "999.99", "1000", "92233720368547758.07", "-92233720368547758.08"],
    ),
    "numeric": (
        partial(values.numeric, major=server_major()),
        [
            "NaN",
            "0",
            "-0.000",
            "0e-16383",
            "1e-16383",
            "-1e131071",
            "9" * 131072 + "." + "9" * 16383,
        ]
        + [f"1e{power}" for power in (-257, -256, -64, -63, 255, 256)]  # the short form's limits
        + (["Infinity", "-Infinity"] if server_major() >= 14 else []),
    ),
    "float4": (partial(values.floating, layout="f"), [*FLOATS, "1.4e-45", "3.4028235e38"]),
    "float8": (partial(values.floating, layout="d"), [*FLOATS, "5e-324", "1.7976931348623157e308"]),
    "date": (
        values.date,
        [*DAYS, "infinity", "-infinity", "4714-11-24 BC", "5874897-12-31"],
    ),
    "time": (values.time, ["00:00", "24:00", "23:59:59.999999", "00:00:00.000001"]),
    "timestamp": (values.timestamp, MOMENTS),
    "timestamptz": (values.timestamptz, MOMENTS),
    "mood": (one_of(*LABELS), LABELS[:14]),
    "jsonb": (
        values.json_value,
        ["{}", "[]", "-0", "1e9999", json.dumps(["compressed"] * 9999)]
        + ["[" * depth + "]" * depth for depth in (99, 100, 101, 500)],
    ),
    "text": (partial(values.text, longest=200), LABELS[:14]),
    "uuid": (lambda chance: chance.randbytes(16).hex(), ["0" * 32, "f" * 32]),
    "pg_lsn": (
        lambda chance: "/".join(f"{chance.getrandbits(chance.randint(1, 32)):X}" for _ in "hl"),
        ["0/0", "1/0", "FFFFFFFF/FFFFFFFF"],
    ),
}


def written(slot, **options):
    """Format 2's records. Numbers keep their spelling."""
    messages = slot.messages(format_version=2, include_transaction=False, **options)
    return [json.loads(message, parse_int=str, parse_float=str) for message in messages]


def rows_written(slot, **options):
    return [tuple(each["value"] for each in row["columns"]) for row in written(slot, **options)]


def assert_same(ours, servers, circumstances):
    assert servers
    for our, their in zip(ours, servers, strict=True):
        assert our == their, circumstances


@pytest.mark.parametrize("name", TYPES)
def test_values_and_their_arrays_domains_and_composites(db, chance, name):
    make, extremes = TYPES[name]
    texts = [make(chance) for _ in range(400 * EFFORT)]
    array = array_of(Type(name, one_of(*texts)))
    arrays = [array.value(chance) for _ in texts + extremes]
    db.run("CREATE TYPE mood AS ENUM %s", tuple(LABELS))
    db.run(f"""
        CREATE DOMAIN one AS {name}; CREATE DOMAIN many AS one[];
        CREATE TYPE fields AS (bare {name}, gone int, absent int, "array" {name}[], other point);
        ALTER TYPE fields DROP ATTRIBUTE gone;
        CREATE TABLE t (id int, bare {name}, domain one, "array" {name}[], nested many[],
                        composites fields[])""")
    slot = db.create_slot()
    db.run(
        f"""INSERT INTO t
            SELECT id, v::{name}, v::one, a::{name}[], ARRAY[a::many, ARRAY[v::one]::many],
                   ARRAY[(v::{name}, NULL, a::{name}[], point(1, 2))::fields]
            FROM unnest(%s::text[], %s::text[]) WITH ORDINALITY AS input (v, a, id)""",
        texts + extremes,
        arrays,
    )

    for settings in SETTINGS:
        db.run(f"RESET ALL; {settings}")
        # Unlike a cast to text, concat() always calls the output function.
        expected = db.run("""
            SELECT concat(id), concat(bare), concat(domain), concat("array"), concat(nested),
                   concat(composites)
            FROM t ORDER BY id""")
        assert_same(rows_written(slot, numeric_data_types_as_string=True), expected, settings)
        if name in NUMBERS:
            finite = [row[1] if row[1][-1].isdigit() else None for row in expected]
            assert_same([row[1] for row in rows_written(slot)], finite, settings)


OFFSET_CHANGES = """
CREATE FUNCTION change_between(low bigint, high bigint) RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE middle bigint;
BEGIN
  WHILE high - low > 1 LOOP
    middle := (low + high) / 2;
    IF offset_at(middle) = offset_at(low) THEN low := middle; ELSE high := middle; END IF;
  END LOOP;
  RETURN to_timestamp(high);
END $$;

-- The years of the zone files, and some for which the server repeats their last rules.
CREATE VIEW offset_changes AS
SELECT change_between(second, second + step) AS moment
FROM (VALUES (1840, 2045), (2436, 2440), (2768, 2772), (2968, 2972), (200000, 200002))
       AS years (first, last),
     CAST(30 * 86400 AS bigint) step, CAST(365.2425 * 86400 AS bigint) one_year,
     generate_series((first - 1970) * one_year, (last - 1970) * one_year, step) second
WHERE offset_at(second) <> offset_at(second + step)
"""


def test_each_side_of_every_change_of_offset(db, chance):
    db.run("""
        CREATE TABLE t (id serial, moment timestamptz);
        CREATE FUNCTION offset_at(bigint) RETURNS float8 LANGUAGE sql
        AS $$ SELECT date_part('timezone', to_timestamp($1)) $$""")
    db.run(OFFSET_CHANGES)
    zones = db.column("SELECT name FROM pg_timezone_names ORDER BY 1")
    slot = db.create_slot()
    changes = 0
    for zone in ODD_ZONES + chance.sample(zones, min(6 * EFFORT, len(zones))):
        db.run("DELETE FROM t; SET TimeZone = UTC")
        db.run("INSERT INTO t (moment) SELECT unnest(%s::text[])::timestamptz", MOMENTS)
        db.run("SET TimeZone = %s", zone)
        # The writer remembers an offset and how long it lasts, so it is led back and forth.
        db.run("""
            INSERT INTO t (moment)
            SELECT moment + micros * interval '1 microsecond'
            FROM offset_changes,
                 unnest('{-1, 0, -1, -1000000, 1000000, -1, 0, 2e13}'::float8[]) micros""")
        expected = db.run("SELECT concat(id), concat(moment) FROM t ORDER BY id")
        assert_same(rows_written(slot, actions="insert", consume=True), expected, zone)
        changes += (len(expected) - len(MOMENTS)) // 8
    assert changes > 500


def test_commit_times_and_positions(db, chance):
    moments = [values.timestamp(chance) for _ in range(100 * EFFORT)] + MOMENTS
    moments = [each for each in moments if each != "2000-01-01 00:00"]  # zero stands for "now"
    db.run("CREATE TABLE t (id serial, moment timestamptz)")
    slot = db.create_slot()
    with db.connect() as origin:  # a transaction from another server brings its own commit time
        origin.run("SELECT pg_replication_origin_create(%s)", db.name)
        origin.run("SELECT pg_replication_origin_session_setup(%s)", db.name)
        for moment in moments:
            origin.run(
                "SELECT pg_replication_origin_xact_setup('0/1', %s);"
                "INSERT INTO t (moment) VALUES (%s)",
                moment,
                moment,
            )
        origin.run("SELECT pg_replication_origin_session_reset()")
        origin.run("SELECT pg_replication_origin_drop(%s)", db.name)

    in_utc = db.column("SELECT to_json(moment) FROM t ORDER BY id")
    for zone in ODD_ZONES:
        db.run("SET TimeZone = %s; SET DateStyle = ISO", zone)
        local = db.column("SELECT concat(moment) FROM t ORDER BY id")
        db.run("SET DateStyle = German")  # commit times are ISO under any
        assert_same(
            [row["timestamp"] for row in written(slot, include_timestamp=True)], local, zone
        )
    commits = db.column(  # not through the slot's own check, whose schema knows no commits BC
        """SELECT data::json->>'timestamp'
           FROM pg_logical_slot_peek_changes(%s, NULL, NULL, 'format-version', '3')
           WHERE data::json->>'action' IN ('C')""",
        slot.name,
    )
    assert_same(commits, in_utc, "format 3")

    positions = db.run(
        """SELECT coalesce(data::json->>'nextlsn', data::json->>'lsn'), concat(lsn)
           FROM pg_logical_slot_peek_changes(%s, NULL, NULL, 'format-version', '2',
                                             'include-lsn', 'on')
           WHERE data::json->>'action' <> 'B'""",
        slot.name,
    )
    assert_same(*zip(*positions, strict=True), "positions")
