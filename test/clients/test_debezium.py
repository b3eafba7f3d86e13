"""Debezium 1.9's embedded engine, with our plugin and with Debian's wal2json in its place."""

import shutil

import psycopg2
import pytest

import story
from programs import java

PLUGINS = ["wal2json", "wal2json_streaming"]

# Only compared with what Debian's wal2json leads to: many types, TOAST, old rows and a new key.
VARIETY_TABLE = """
CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE DOMAIN code AS varchar(8);
CREATE TABLE variety (
  id bigint PRIMARY KEY, small smallint, single real, double float8, exact numeric, letters char(4),
  code code, mood mood, bytes bytea, bits varbit, day date, clock time, zoned_clock timetz,
  moment timestamp(3), zoned timestamptz, span interval, uuid uuid, json json, jsonb jsonb,
  address inet, place point, range int4range, numbers integer[], words text[], body text);
ALTER TABLE variety ALTER body SET STORAGE EXTERNAL;
CREATE TABLE whole (id integer, note text);
ALTER TABLE whole REPLICA IDENTITY FULL;
"""
VARIETY_CHANGES = r"""
INSERT INTO variety VALUES (
  9007199254740993, -7, 1.5, 1e-300, 12345.678901, 'ab', 'x1', 'wild', '\x00ff10', B'10110',
  '2024-02-29', '23:59:59.5', '01:02:03+04', '1969-07-20 20:17:40.123', '2024-01-01 00:00+05:30',
  '1 year 2 days 03:04:05', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": [1,  "\""]}',
  '{"b": null}', '10.0.0.0/8', '(1.5,2)', '[1,5)', '{1,NULL,3}', '{"a b","c\"d"}',
  repeat('long', 3000));
INSERT INTO variety (id) VALUES (2);
UPDATE variety SET small = 8 WHERE id <> 2;
UPDATE variety SET id = 3 WHERE id = 2;
INSERT INTO whole VALUES (1, NULL), (2, 'two');
UPDATE whole SET note = 'one' WHERE id = 1;
DELETE FROM whole WHERE id = 2;
"""


def settings(slot, plugin):
    db = slot.database
    return {
        "name": "test",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage.file.filename": f"offsets-{db.cluster.folder.name}",
        "database.hostname": "127.0.0.1",
        "database.port": db.cluster.port,
        "database.user": "postgres",
        "database.dbname": db.name,
        "database.server.name": "test",
        "plugin.name": plugin,
        "slot.name": slot.name,
        "snapshot.mode": "never",
        "decimal.handling.mode": "double",
        "poll.interval.ms": 50,
    }


def changes(engine):
    found = []
    for event in engine.documents():
        if event["topic"] == "test.public.items" and event["value"]:
            value = event["value"]["payload"]
            action = {"c": "I", "u": "U", "d": "D"}[value["op"]]
            found.append((action, event["key"]["payload"] if action == "D" else value["after"]))
    return found


def stop(engine):
    assert engine.wait() == 0


def events_of_the_story(db, start, plugin):
    db.run(story.TABLE)
    db.run(VARIETY_TABLE)
    arguments = [f"{name}={value}" for name, value in settings(db.create_slot(), plugin).items()]
    db.run(VARIETY_CHANGES)
    command = [*java("debezium", "PrintEvents", 128), *arguments]
    runs = story.follow(db, lambda _: start(*command), changes, stop)
    return [event for engine in runs for event in engine.documents()]


def comparable(events):
    """Drops the times, and replaces what differs between clusters by its rank in this one."""
    values = [event["value"]["payload"] for event in events if event["value"]]
    for field in ("txId", "lsn"):
        ranks = sorted({value["source"][field] for value in values})
        for value in values:
            value["source"][field] = ranks.index(value["source"][field])
    for value in values:
        del value["ts_ms"], value["source"]["ts_ms"], value["source"]["sequence"]
        del value["source"]["db"]
    return events


def swap_in_debians_wal2json(db):
    """Debezium accepts no other name for the library."""
    libraries = db.cluster.folder / "lib"
    shutil.copyfile(libraries / "wal2json_oracle.so", libraries / "wal2json.so")
    slot = db.create_slot()
    with pytest.raises(psycopg2.Error, match="format_version"):  # only ours has format 3
        slot.peek(format_version=3)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_debezium(new_db, start, plugin):
    ours = events_of_the_story(new_db(), start, plugin)
    assert {event["topic"] for event in ours} == {
        f"test.public.{table}" for table in ("items", "variety", "whole")
    }

    db = new_db()
    if not (db.cluster.folder / "lib/wal2json_oracle.so").exists():
        pytest.skip("the data is right, but this server has no Debian wal2json to compare with")
    swap_in_debians_wal2json(db)
    assert comparable(ours) == comparable(events_of_the_story(db, start, plugin))
