"""A change is described by the catalog of its own place in the WAL, whatever was decoded before it.

Transactions are decoded in commit order, so one that stayed open comes after newer ones.
"""

import itertools
import json
import os

import pytest

from reassemble import reassemble
from support.cluster import server_major
from support.database import plugin_options
from support.histories import PADDING_PREFIX, create_objects, play_random
from support.stream import Stream, flush_wal

FIRST_SEED = int(os.environ.get("WAL2JSON_SEED", "1")) * 1000
SEEDS = range(FIRST_SEED, FIRST_SEED + 4 * int(os.environ.get("WAL2JSON_EFFORT", "1")))
LENGTH = 150


def overtake(db, write, *statements):
    """The write begins first and commits last. Each statement commits in between."""
    with db.connect() as writer:
        writer.run(f"BEGIN; {write}")
        for statement in statements:
            db.run(statement)
        writer.run("COMMIT")


def rows(slot, format_version=3, **options):
    """Each inserted row with its table, which SQL and a walsender must agree on."""
    with Stream(slot, format_version=format_version, **options) as stream:
        records = stream.records()
    assert records == slot.peek(format_version=format_version, **options)
    if format_version == 1:
        records = [change for document in records for change in document["change"]]
    return [(f"{r['schema']}.{r['table']}", row) for r in records if (row := new_row(r))]


def new_row(record):
    if record.get("kind") == "insert":
        return dict(zip(record["columnnames"], record["columnvalues"], strict=True))
    if record.get("action") == "I":
        return record.get("new") or {c["name"]: c["value"] for c in record["columns"]}
    return None


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_a_composite_lacks_a_field_that_was_added_later(db, format_version):
    db.run("CREATE TYPE addr AS (street text); CREATE TABLE t (a addr); CREATE TABLE t2 (a addr)")
    slot = db.create_slot()
    overtake(
        db,
        "INSERT INTO t VALUES ('(old)')",
        "CREATE TYPE kind AS ENUM ('home')",
        "ALTER TYPE addr ADD ATTRIBUTE kind kind",
        "INSERT INTO t2 VALUES ('(new,home)')",
        "ALTER TYPE kind OWNER TO pg_monitor",
    )

    new, old = {"street": "new", "kind": "home"}, {"street": "old"}
    if format_version < 3:
        new, old = "(new,home)", "(old)"
    assert rows(slot, format_version) == [("public.t2", {"a": new}), ("public.t", {"a": old})]


@pytest.mark.parametrize("options", [{"partition_root": True}, {"publication_names": "by_root"}])
def test_a_sibling_partition_moves_to_a_schema_that_was_made_later(db, options):
    db.run("""
        CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE p_old PARTITION OF p FOR VALUES IN (0);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
        CREATE PUBLICATION by_root FOR TABLE p WITH (publish_via_partition_root)""")
    slot = db.create_slot()
    overtake(
        db,
        "INSERT INTO p VALUES (1)",
        "CREATE SCHEMA archive",
        "ALTER TABLE p_old SET SCHEMA archive",
        "INSERT INTO p VALUES (0)",
        "GRANT USAGE ON SCHEMA archive TO PUBLIC",
    )

    assert rows(slot, **options) == [("public.p", {"id": 0}), ("public.p", {"id": 1})]


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_a_publication_that_is_made_again_loses_no_row(db, format_version):
    db.run("CREATE TABLE t (id int); CREATE TABLE u (id int); CREATE PUBLICATION p FOR TABLE t, u")
    slot = db.create_slot()
    overtake(
        db,
        "INSERT INTO t VALUES (1)",
        "DROP PUBLICATION p; CREATE PUBLICATION p FOR TABLE t, u",
        "INSERT INTO u VALUES (2)",
    )

    sent = rows(slot, format_version, publication_names="p")
    assert sent == [("public.u", {"id": 2}), ("public.t", {"id": 1})]


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_a_column_is_withheld_under_the_name_that_its_schema_had(db, format_version):
    db.run("CREATE SCHEMA a; CREATE TABLE a.users (id int, pw text)")
    slot = db.create_slot()
    overtake(
        db,
        "INSERT INTO a.users VALUES (1, 'open')",
        "ALTER SCHEMA a RENAME TO b",
        "INSERT INTO b.users VALUES (2, 'secret')",
    )

    sent = rows(slot, format_version, filter_columns="b.users.pw")
    assert sent == [("b.users", {"id": 2}), ("a.users", {"id": 1, "pw": "open"})]


DESCRIBED = {
    f"include_{what}": True
    for what in ("type_oids", "not_null", "default", "pk", "column_positions")
}
# A rename can take a column into these lists, but never out.
WITHHELD = {"filter_columns": "*.*.pw, *.*.column_*", "filter_tables": "c.*"}
READERS = [
    {"format_version": 1, **DESCRIBED, **WITHHELD, "include_domain_data_type": True},
    {"format_version": 2, **DESCRIBED, "publication_names": "listed, by_root"},
    {"format_version": 3},
    {"format_version": 3, **WITHHELD, "guard_filtered_tables": False, "partition_root": True},
    {"format_version": 3, "publication_names": "by_root"},
    {"format_version": 3, "publication_names": "listed, everything", "add_tables": "a.*, b.*"},
]
COMMON = {"filter_msg_prefixes": PADDING_PREFIX, "include_empty_transaction": False}


def read_each_alone(slot, history, options):
    """The records of every transaction, each from a connection that has decoded no other."""
    db = slot.database
    db.run("SELECT pg_copy_logical_replication_slot(%s, 'alone')", slot.name)
    arguments = list(itertools.chain(*plugin_options(options).items()))
    query = "SELECT data FROM pg_logical_slot_get_changes('alone', %s, NULL, VARIADIC %s::text[])"
    records = []
    for position in dict.fromkeys(history.commit_positions):
        with db.cluster.connect(db.name) as session:
            records += map(json.loads, session.column(query, position, arguments))
    db.run("SELECT pg_drop_replication_slot('alone')")
    return records


def readings_in_one_run(slot, two_phase_slot, options):
    """Yields the name of each way to read a slot, and its records in commit order."""
    yield "SQL", slot.peek(**options)
    yield "SQL with no early filter", slot.peek(**options, early_filter=False)
    ways = [(slot, {})]
    if options["format_version"] == 3 and two_phase_slot:
        ways += [
            (slot, {"stream_changes": True}),
            (two_phase_slot, {"two_phase": True}),
            (two_phase_slot, {"two_phase": True, "stream_changes": True}),
        ]
    for source, more in ways:
        with Stream(source, **options, **more) as stream:
            records = [json.loads(message.data) for message in stream]
        if more:
            records = list(itertools.chain(*reassemble(records, {})))
        yield f"a walsender with {more}", records


def as_understood(records, format_version):
    """In format 3: each change, with its commit and the R records that the reader then holds."""
    if format_version < 3:
        return records
    held, changes = {}, []
    for record in records:
        if record["action"] == "B":
            commit = record["lsn"]
        elif record["action"] != "C":
            record = {name: value for name, value in record.items() if not name.endswith("xid")}
            tables = [table.get("root", table) for table in record.get("tables", [record])]
            names = [(table["schema"], table["table"]) for table in tables]
            if record["action"] == "R":
                held[names[0]] = record
            else:
                changes.append({**record, "commit": commit, "R": [held[name] for name in names]})
    return changes


def check(db, play, readers=READERS):
    """Takes a function that plays a history in the database."""
    create_objects(db)
    db.run(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    slot = db.create_slot()
    two_phase_slot = db.create_slot(two_phase=True) if server_major() >= 14 else None
    history = play()
    print(history)  # pytest shows it after a failure
    assert history.overlapping_ddl
    flush_wal(db)

    compared = 0
    for reader in readers:
        options, version = reader | COMMON, reader["format_version"]
        if version == 3:
            options["include_schema_changes"] = False  # which not every way can send
        alone = as_understood(read_each_alone(slot, history, options), version)
        for way, records in readings_in_one_run(slot, two_phase_slot, options):
            together = as_understood(records, version)
            for pair in itertools.zip_longest(together, alone):
                assert pair[0] == pair[1], f"{reader} through {way}"
        compared += len(alone)
    return compared


@pytest.mark.parametrize("seed", SEEDS)
def test_a_transaction_is_the_same_alone_and_among_others(db, seed):
    assert check(db, lambda: play_random(db, seed, LENGTH)) > LENGTH / 2


@pytest.mark.parametrize("seed", SEEDS)
def test_a_column_that_was_withheld_stays_so_for_a_reader_that_keeps_pins(db, seed):
    create_objects(db)
    db.run(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    withheld = db.run("""
        SELECT attrelid, attnum FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE attname = 'pw' AND relnamespace = 'a'::regnamespace OR attname = 'at'
          AND attrelid IN (SELECT relid FROM pg_partition_tree('public.events'))""")
    slot = db.create_slot()
    two_phase_slot = db.create_slot(two_phase=True) if server_major() >= 14 else None
    print(play_random(db, seed, LENGTH))
    flush_wal(db)

    options = {"format_version": 3, "filter_columns": "a.*.pw, public.events.at", **COMMON}
    for way, records in readings_in_one_run(slot, two_phase_slot, options | {"withheld_names": ""}):
        described = [record for record in records if record["action"] == "R"]
        sent = {(each["oid"], c["position"]) for each in described for c in each["columns"]}
        assert {table for table, _ in sent} & {table for table, _ in withheld}
        assert not sent & set(withheld), way
