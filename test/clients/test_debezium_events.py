"""Real Debezium and the wal2json command read the same database, and their events are compared.

Each allowance made here is in the table of differences in docs/command/kafka.md.
"""

import collections
import json
import re
import struct

import pytest

import mapped_types
from debezium_engine import FORMATS, engine_arguments
from programs import java
from support.chance import EFFORT, Chance
from support.cluster import server_major
from support.command import wal2json
from support.quoting import identifier

ROWS = 25 * EFFORT

TABLES = r"""
CREATE EXTENSION wal2json;
CREATE PUBLICATION dbz_publication FOR ALL TABLES;
CREATE TABLE defaults (
  id serial PRIMARY KEY, a int NOT NULL DEFAULT -5, b bigint DEFAULT 9999999999,
  c int DEFAULT 1 + 1, d int GENERATED ALWAYS AS IDENTITY, e text NOT NULL DEFAULT 'it''s',
  f text DEFAULT md5('a'), g char(3) DEFAULT 'x', h bool NOT NULL DEFAULT true, i real DEFAULT 1.5,
  j float8 DEFAULT random(), k numeric DEFAULT 1.5, l numeric(5, 2) DEFAULT 1.5,
  m date NOT NULL DEFAULT '2020-01-02', n timestamp DEFAULT current_timestamp,
  o_tz timestamptz NOT NULL DEFAULT now(), p_tz timestamptz(3) DEFAULT '2020-01-02 03:04+00',
  q time DEFAULT '01:02', r interval DEFAULT '1 hour', s uuid NOT NULL DEFAULT gen_random_uuid(),
  t jsonb DEFAULT '{"a": 1}', u bytea DEFAULT '\x01', v bit(4) DEFAULT '1010', w mood DEFAULT 'ok',
  x int[] DEFAULT '{}', y price DEFAULT 2);
CREATE TABLE toasted (
  id int PRIMARY KEY, n int, a text, b bytea, c jsonb, d text[], e bytea[], f int[], g bigint[],
  h uuid[], i hstore);
CREATE TABLE keyless (a int, b text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE indexed (code text NOT NULL UNIQUE, n int);
ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
CREATE TABLE uniquely (n int, code text NOT NULL UNIQUE);
ALTER TABLE uniquely REPLICA IDENTITY FULL;
CREATE SCHEMA "my-s";
CREATE TABLE "my-s"."Odd name.é😀" (
  a date, "b ""c" numeric(4, 1), d uuid, PRIMARY KEY (d, "b ""c"));
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20);
CREATE TABLE altered (id int PRIMARY KEY, a int);
CREATE TABLE marks (id serial PRIMARY KEY);

INSERT INTO defaults DEFAULT VALUES;
INSERT INTO keyless VALUES (1, 'one'), (2, NULL), (3, 'three');
INSERT INTO altered VALUES (1, 1);
"""

CHANGES = [
    "INSERT INTO defaults (b, n) VALUES (NULL, NULL)",
    "DELETE FROM defaults",
    """INSERT INTO toasted SELECT 1, 0, t, t::bytea, to_jsonb(t), ARRAY[t], ARRAY[t::bytea],
         n, n, u, hstore('a', t)
       FROM (SELECT string_agg(md5(g::text), '') t, array_agg(hashint4(g)) n,
                    array_agg(md5(g::text)::uuid) u FROM generate_series(1, 1000) g) large""",
    "UPDATE toasted SET n = 1",
    "ALTER TABLE toasted REPLICA IDENTITY FULL",
    "UPDATE toasted SET n = 2; UPDATE toasted SET id = 3; DELETE FROM toasted",
    "UPDATE keyless SET b = 'two' WHERE a = 2; DELETE FROM keyless WHERE a = 1",
    "INSERT INTO indexed VALUES ('a', 1); UPDATE indexed SET n = 2",
    "UPDATE indexed SET code = 'b'; DELETE FROM indexed",
    "INSERT INTO uniquely VALUES (1, 'a'); UPDATE uniquely SET code = 'b'; DELETE FROM uniquely",
    """INSERT INTO "my-s"."Odd name.é😀" VALUES ('2020-01-01', 1.5, gen_random_uuid());
       UPDATE "my-s"."Odd name.é😀" SET "b ""c" = -2""",
    "INSERT INTO parted VALUES (1), (11); UPDATE parted SET id = 12 WHERE id = 1",
    "TRUNCATE keyless, parted",
    r"SELECT pg_logical_emit_message(true, 'a \"b', 'é')",
    r"SELECT pg_logical_emit_message(false, 'raw', '\x00ff'::bytea)",
]

# Debezium takes a table's details from the catalog as it is now, so it must catch up after each.
# None gives older rows other values, which the command would send again.
MIGRATIONS = [
    "ALTER TABLE altered ADD b varchar(5), ALTER b SET DEFAULT 'new'",
    "ALTER TABLE altered ALTER a SET DEFAULT 5, ALTER b TYPE text",
]


class RandomTable:
    def __init__(self, db, chance, name, kinds, identity="DEFAULT", constraint=""):
        self.db, self.chance, self.name, self.kinds = db, chance, name, kinds
        self.has_nulls = not constraint
        self.ids = []
        self.columns = [identifier(f"{number} {kind.sql}") for number, kind in enumerate(kinds)]
        definitions = (
            f"{c} {k.sql} {constraint}" for c, k in zip(self.columns, kinds, strict=True)
        )
        db.run(f"CREATE TABLE {name} (id bigint PRIMARY KEY, {', '.join(definitions)})")
        db.run(f"ALTER TABLE {name} REPLICA IDENTITY {identity}")

    def values(self):
        return [
            None if self.has_nulls and self.chance.one_in(8) else kind.value(self.chance)
            for kind in self.kinds
        ]

    def insert(self):
        self.ids.append(self.chance.getrandbits(62))
        self.db.run(f"INSERT INTO {self.name} VALUES %s", (self.ids[-1], *self.values()))

    def change(self):
        row = self.ids.pop(self.chance.randrange(len(self.ids)))
        if self.chance.one_in(3):
            self.db.run(f"DELETE FROM {self.name} WHERE id = %s", row)
            return self.insert()
        self.ids.append(row + self.chance.one_in(3))
        update = f"UPDATE {self.name} SET (id, {', '.join(self.columns)}) = %s WHERE id = %s"
        return self.db.run(update, (self.ids[-1], *self.values()), row)


def events_in(broker, topic):
    """As RunEngine prints them."""
    for message in broker.messages(topic):
        key, value = (text and json.loads(text) for text in (message.key(), message.value()))
        headers = {
            name: text.decode() if ".context." in name else json.loads(text)
            for name, text in message.headers() or []
        }
        yield {"topic": topic, "key": key, "value": value, "headers": headers}


def payload(document):
    return document["payload"] if isinstance(document, dict) and "schema" in document else document


def comparable(event, is_theirs):
    """Takes out what docs/command/kafka.md allows to differ."""
    event["headers"] = dict(sorted(event["headers"].items()))
    if is_theirs:  # the engine writes headers as it does values, but Kafka Connect writes them bare
        event["headers"] = {name: payload(value) for name, value in event["headers"].items()}
    event["headers"].pop("__debezium.context.runId", None)
    value = payload(event["value"])
    if value is None:
        return event
    source = value["source"]
    for clock in ("ts_ms", "ts_us", "ts_ns"):
        value[clock] = clock in value
        if source["txId"] is None or value["op"] == "r":
            source[clock] = None
    source["version"] = None
    source["sequence"] = json.loads(source["sequence"])[1:]
    if value["op"] == "r":
        source.update(txId=None, lsn=None, sequence=None)
        if source["snapshot"] in ("first", "last"):
            source["snapshot"] += "_in_data_collection"
    for row in filter(None, [value.get("before"), value.get("after")]):
        for name, cell in row.items():
            row[name] = comparable_cell(name, cell, is_theirs and value is event["value"])
    if "schema" in event["value"]:
        for row in event["value"]["schema"]["fields"]:
            for field in row.get("fields", []):
                field.get("items", {})["optional"] = True
    return event


def comparable_cell(name, cell, has_zones):
    if isinstance(cell, list):
        return [comparable_cell(name, item, has_zones) for item in cell]
    if isinstance(cell, float) and "real" in name:
        return struct.pack("f", cell)
    if isinstance(cell, float):
        return struct.pack("d", cell)
    if cell and "hstore" in name:
        return json.loads(cell)
    if has_zones and isinstance(cell, str) and not re.search("tz|text|char", name):
        return re.sub(r"(?<=[-:]\d\d)(\.\d+)?Z$", r"\1", cell)
    return cell


def by_key(events, is_theirs):
    """Only the events of one key have an order in Kafka."""
    grouped = collections.defaultdict(list)
    for event in events:
        grouped[event["topic"], json.dumps(event["key"])].append(comparable(event, is_theirs))
    return grouped


def differences(ours, theirs, path=""):
    if type(ours) is type(theirs) is dict and list(ours) == list(theirs):
        for name in ours:
            yield from differences(
                ours[name], theirs[name], f"{path}/{ours.get('field', '')}{name}"
            )
    elif type(ours) is type(theirs) is list and len(ours) == len(theirs):
        for left, right in zip(ours, theirs, strict=True):
            yield from differences(left, right, path)
    elif type(ours) is not type(theirs) or ours != theirs or isinstance(ours, dict):  # or its order
        yield f"{path}: {ours!r:.200} and not {theirs!r:.200}"


@pytest.mark.parametrize("format_name", FORMATS)
def test_debezium_events(db, start, broker, format_name):
    chance, major, prefix = Chance(format_name), server_major(), f"same-{format_name}"
    db.run(mapped_types.DEFINITIONS + TABLES)
    scalars, arrays = mapped_types.scalars(major), mapped_types.arrays(major)
    required = [kind for kind in scalars if kind.sql not in mapped_types.ALWAYS_OPTIONAL]
    tables = [
        RandomTable(db, chance, "scalars", scalars),
        RandomTable(db, chance, "arrays", arrays, "FULL"),
        RandomTable(db, chance, "required", required + arrays, constraint="NOT NULL"),
    ]
    for table in tables * ROWS:
        table.insert()

    ours = ["stream", "-d", db.dsn, "--slot=ours", "--create", "--snapshot", "--truncates"]
    ours += [f"--format={format_name}", f"--to=kafka://{broker.address}/{prefix}", "--until=now"]
    wal2json(*ours)
    more = {"topic.prefix": prefix, "skipped.operations": "none", "poll.interval.ms": 50}
    arguments = engine_arguments(db.cluster.port, db.name, format_name, more)
    engine = start(*java("debezium3", "RunEngine", 512), *arguments)
    engine.wait_until("its snapshot", lambda: b'"snapshot":"last"' in engine.output())

    def catch_up():
        mark = db.value("INSERT INTO marks DEFAULT VALUES RETURNING id")
        engine.wait_until("its events", lambda: engine.output().count(b'"table":"marks"') == mark)

    for table in tables * ROWS:
        table.change()
    for change in CHANGES:
        db.run(change)
    for migration in MIGRATIONS:
        db.run(migration)
        db.run("INSERT INTO altered SELECT max(id) + 1 FROM altered")
        catch_up()
    wal2json(*ours)

    output = engine.output()
    theirs = by_key(engine.documents(), is_theirs=True)
    topics = [name for name in broker.topics() if name.startswith(f"{prefix}.")]
    events = by_key(
        (event for topic in topics for event in events_in(broker, topic)), is_theirs=False
    )
    assert set(events) - set(theirs) == {(f"{prefix}.public.parted", "null")}  # a truncate
    keys = {message.key() for topic in topics for message in broker.messages(topic)}
    assert [key for key in keys if key and key not in output] == []  # so partitions are the same
    operations = {payload(e["value"])["op"] for key in events.values() for e in key if e["value"]}
    assert operations == set("rcudtm")
    found = {line for key in theirs for line in differences(events[key], theirs[key], key[0])}
    assert not found, "\n".join(sorted(found))


EXTENSIONS = {
    "postgis": {
        "geometry": "SRID=4326;LINESTRING Z (1 2 3, 4.5 5 6)",
        "geometry(Point)": "POINT(1 2)",
        "geography": "POLYGON((0 0, 0 1, 1 1, 0 0))",
        "geometry[]": "{POINT(1 2):NULL:SRID=3857;POINT(3 4)}",
    },
    "vector": {"vector(3)": "[1,-2.5,0.00001]", "halfvec": "[1,0.5]", "sparsevec": "{1:1.5,3:2}/5"},
}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_types_of_an_extension(db, start, broker, extension):
    if not db.run("SELECT FROM pg_available_extensions WHERE name = %s", extension):
        pytest.skip(f"this server lacks {extension}")
    values = EXTENSIONS[extension]
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(values))
    db.run(f"CREATE EXTENSION wal2json; CREATE EXTENSION {extension}")
    db.run(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); CREATE PUBLICATION dbz_publication")
    db.run("INSERT INTO t VALUES %s", (1, *values.values()))
    to = f"--to=kafka://{broker.address}/{extension}", "--format=debezium", "-oadd-tables=public.t"
    wal2json("stream", "-d", db.dsn, "--slot=ours", "--create", "--snapshot", "--until=now", *to)
    more = {"topic.prefix": extension, "table.include.list": "public.t"}
    arguments = engine_arguments(db.cluster.port, db.name, "debezium", more)
    engine = start(*java("debezium3", "RunEngine", 512), *arguments)
    [theirs] = engine.wait_until("its snapshot", engine.documents)
    [ours] = events_in(broker, f"{extension}.public.t")
    found = set(differences(comparable(ours, False), comparable(theirs, True)))
    assert not found, "\n".join(sorted(found))
