"""Debezium's formats with no JVM. test/clients compares them with Debezium itself."""

import base64
import json
from decimal import Decimal

import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.command import records_in, wal2json
from support.stream import flush_wal
from support.workload import values
from support.workload.transactions import Workload

pytestmark = pytest.mark.usefixtures("command")

UNAVAILABLE = "__debezium_unavailable_value"


class Stream:
    """Each call streams to a directory up to now, and gives the new events."""

    def __init__(self, db, folder):
        db.run("CREATE EXTENSION wal2json")
        self.slot = db.create_slot()
        self.folder = folder
        self.arguments = "stream", "-d", db.dsn, "-S", self.slot.name, "--until=now"
        self.format = "debezium-plain"
        self.messages = ""
        self._seen = 0

    def __call__(self, *flags, status=0):
        to = f"--format={self.format}", f"--to={self.folder}"
        self.messages = wal2json(*self.arguments, *to, *flags, status=status).stderr
        events = records_in(self.folder)[self._seen :]
        self._seen += len(events)
        return events

    def changes(self, *flags):
        return [(event["op"], event["before"], event["after"]) for event in self(*flags)]


@pytest.fixture
def stream(db, tmp_path):
    return Stream(db, tmp_path / "events")


def fits(schema, value):
    """Whether Kafka Connect's converter can read the value with that schema."""
    if value is None:
        return schema["optional"]
    match schema["type"]:
        case "struct":
            names = [field["field"] for field in schema["fields"]]
            return list(value) == names and all(map(fits, schema["fields"], value.values()))
        case "array":
            return isinstance(value, list) and all(fits(schema["items"], item) for item in value)
        case "map":
            return all(fits(schema["values"], item) for item in value.values())
        case "int16" | "int32" | "int64":
            return type(value) is int and abs(value + 0.5) <= 2 ** (int(schema["type"][3:]) - 1)
        case "float" | "double":
            return isinstance(value, float) or value in ("NaN", "Infinity", "-Infinity")
        case "bytes":
            return base64.b64encode(base64.b64decode(value)).decode() == value
        case other:
            return isinstance(value, {"string": str, "boolean": bool}[other])


def test_every_event_of_a_random_workload_fits_its_schema(db, stream, chance):
    stream.format = "debezium"
    Workload(db, chance).run(40 * EFFORT)
    events = stream("--truncates") + stream("--truncates", "--snapshot")
    assert {event["payload"]["op"] for event in events} >= set("rcud")
    for event in events:
        assert fits(event["schema"], event["payload"]), event


def test_changes_and_their_source(db, stream):
    db.run("CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, body text)")
    db.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    body = "long" * 1000
    xid = db.value("INSERT INTO t VALUES (1, 5, %s) RETURNING xmin::text::int", body)
    [event] = stream()
    source = event["source"]
    assert (event["op"], event["after"]) == ("c", {"id": 1, "n": 5, "body": body})
    named = [source[name] for name in ("name", "db", "schema", "table", "txId")]
    assert named == [stream.slot.name, db.name, "public", "t", xid]
    assert json.loads(source["sequence"]) == [None, str(source["lsn"])]
    assert event["ts_ms"] == event["ts_us"] // 1000 == event["ts_ns"] // 1_000_000

    db.run("UPDATE t SET n = 6; UPDATE t SET id = 2")
    db.run("ALTER TABLE t REPLICA IDENTITY FULL; DELETE FROM t")
    assert stream.changes() == [
        ("u", None, {"id": 1, "n": 6, "body": UNAVAILABLE}),
        ("d", {"id": 1, "n": 0, "body": None}, None),
        ("c", None, {"id": 2, "n": 6, "body": UNAVAILABLE}),
        ("d", {"id": 2, "n": 6, "body": body}, None),
    ]


def test_no_key_is_made_up(db, stream):
    db.run("""
        CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE);
        ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key;
        INSERT INTO t VALUES (1, 'a'); UPDATE t SET id = 2; UPDATE t SET code = 'b'""")
    assert [change[0] for change in stream.changes()] == ["c", "u", "d", "c"]


def type_name(schema):
    return f"{type_name(schema['items'])}[]" if schema["type"] == "array" else schema["type"]


def test_values_that_debezium_loses(db, stream):
    stream.format = "debezium"
    cases = [
        ("int[]", "{{1,2},{3,NULL}}", "int32[][]", [[1, 2], [3, None]]),
        ("json[]", '[0:0][1:2]={{"[1]",NULL}}', "string[][]", [["[1]", None]]),
        ("numeric(5, 2)", "NaN", "string", "NaN"),
        ("numeric[]", "{1.50,NaN}", "string[]", ["1.50", "NaN"]),
        ("timestamp", "294276-01-01", "string", "294276-01-01T00:00:00"),
        ("interval", "300000 years", "string", "P300000Y"),
        ("interval", "1000 years 0.000001 s", "int64", 31_557_600_000_000_001),
        ("timetz", "00:00-00:44:30", "string", "00:44:30Z"),
        ("pair", "(1,x)", "string", '{"a":1,"b":"x"}'),
        ("money[]", "{-1.5}", "bytes[]", ["/2o="]),
        ("name", "n", "string", "n"),
        ("pg_lsn", "1/A", "string", "1/A"),
        ("json", '{"a":\t1,\n"b":2}', "string", '{"a":\t1,\n"b":2}'),
        ("json", '{"a":\t"\\""}', "string", '{"a":\t"\\""}'),
        ("jsonb", "null", "string", "null"),
    ]
    if server_major() >= 15:
        cases.append(("numeric(5, -2)", "1200", "bytes", "DA=="))
    columns = ", ".join(f"c{number} {case[0]} NOT NULL" for number, case in enumerate(cases))
    db.run(f"CREATE TYPE pair AS (a int, b text); CREATE TABLE t ({columns})")
    db.run("INSERT INTO t VALUES %s", tuple(case[1] for case in cases))
    [event] = stream()
    fields, row = event["schema"]["fields"][1]["fields"], event["payload"]["after"]
    assert [(type_name(field), row[field["field"]]) for field in fields] == [c[2:] for c in cases]


def test_numbers_and_times_are_exact(db, stream, chance):
    stream.format = "debezium"
    db.run("CREATE TABLE t (n numeric, f float8, day date)")
    for _ in range(200 * EFFORT):
        number = values.decimal(chance, 40, 40) + values.exponent(chance, 99)
        row = number, values.floating(chance, "d"), values.dated(chance)
        db.run("INSERT INTO t VALUES %s", row)
    found = []
    for event in stream():
        number, double, day = event["payload"]["after"].values()
        unscaled = int.from_bytes(base64.b64decode(number["value"]), signed=True)
        found.append((Decimal(f"{unscaled}e-{number['scale']}"), repr(float(double)), day))
    rows = db.run("SELECT n, f, day - '1970-01-01' FROM t ORDER BY xmin::text::int")
    assert found == [(number, repr(double), day) for number, double, day in rows]


def test_a_schema_change_shows_in_the_next_event(db, stream):
    stream.format = "debezium"
    db.run("""CREATE TABLE t (a int); INSERT INTO t VALUES (1);
              ALTER TABLE t ADD b text DEFAULT 'it''s'; INSERT INTO t VALUES (2, NULL)""")
    first, second = stream()
    assert len(first["schema"]["fields"][1]["fields"]) == 1
    added = {"type": "string", "optional": True, "default": "it's", "field": "b"}
    assert second["schema"]["fields"][1]["fields"][1] == added
    assert second["payload"]["after"] == {"a": 2, "b": None}


def test_tables_whose_topics_would_be_alike_are_kept_apart(db, stream):
    stream.format = "debezium"
    db.run('CREATE TABLE "é" (); CREATE TABLE "ü" (); INSERT INTO "é" DEFAULT VALUES')
    [first] = stream()
    db.run('INSERT INTO "ü" DEFAULT VALUES; INSERT INTO "é" DEFAULT VALUES')
    other, again = stream()
    name = f"{stream.slot.name}.public._.Envelope"
    assert first["schema"]["name"] == again["schema"]["name"] == name != other["schema"]["name"]


def test_messages(db, stream):
    db.run(r"SELECT pg_logical_emit_message(false, 'raw', '\x00ff'::bytea)")
    db.run("SELECT pg_logical_emit_message(true, 'text', 'é')")
    assert [(event["message"], event["source"]["txId"] is None) for event in stream()] == [
        ({"prefix": "raw", "content": "AP8="}, True),
        ({"prefix": "text", "content": "w6k="}, False),
    ]


def test_a_snapshot_marks_each_tables_ends(db, stream):
    db.run("CREATE TABLE t AS SELECT generate_series(1, 3) id; CREATE TABLE u AS SELECT 4 id")
    events = stream("--snapshot", "--truncates", "--jobs=2")
    marks = {event["after"]["id"]: (event["op"], event["source"]["snapshot"]) for event in events}
    first, last = ("r", "first_in_data_collection"), ("r", "last_in_data_collection")
    assert (marks, len(events)) == ({1: first, 2: ("r", "true"), 3: last, 4: last}, 4)


@pytest.mark.parametrize(
    ("statement", "cause", "row"),
    [
        ("ALTER TABLE t ALTER id TYPE bigint USING id + 1", "was rewritten", {"id": 2, "m": "a"}),
        ("ALTER TYPE mood RENAME VALUE 'a' TO 'b'", "has to be copied again", {"id": 1, "m": "b"}),
    ],
)
def test_rows_are_replaced_only_after_a_truncate(db, stream, statement, cause, row):
    db.run("""CREATE TYPE mood AS ENUM ('a'); CREATE TABLE t (id int PRIMARY KEY, m mood);
              INSERT INTO t VALUES (1, 'a')""")
    assert len(stream("--snapshot")) == 1
    db.run(statement)
    for _ in range(2):
        assert stream("--snapshot", status=1) == []
        assert f'table "public"."t" {cause}' in stream.messages
        assert "Add --truncates, or leave the table out" in stream.messages
    assert stream.changes("--snapshot", "--truncates") == [("t", None, None), ("r", None, row)]


def test_a_table_that_stops_it_can_be_left_out(db, stream):
    db.run("CREATE TABLE t (id int); INSERT INTO t VALUES (1); CREATE TABLE empty (id int)")
    assert len(stream()) == 1
    db.run("ALTER TABLE empty ALTER id TYPE bigint")
    db.run("ALTER TABLE t ALTER id TYPE bigint; INSERT INTO empty VALUES (2)")
    assert stream(status=1) == []
    assert stream.changes("-o", "filter-tables=public.t") == [("c", None, {"id": 2})]


@pytest.mark.parametrize("statement", ["TRUNCATE t, u", "DROP TABLE t, u"])
def test_emptied_tables(db, stream, statement):
    fill = "CREATE TABLE IF NOT EXISTS {0} (id int); INSERT INTO {0} VALUES (1);"
    script = fill.format("t") + fill.format("u")
    db.run(script)
    db.run(statement)
    assert [event["op"] for event in stream()] == ["c", "c"]
    assert stream.messages.count("but consumers keep its rows") == 2
    db.run(script)
    db.run(statement)
    events = [(event["op"], event["source"]["table"]) for event in stream("--truncates")]
    assert sorted(events[2:]) == [("t", "t"), ("t", "u")]


def test_a_tree_under_its_root_is_replaced_whole(db, stream):
    db.run("""CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
              CREATE TABLE a PARTITION OF t FOR VALUES IN (1);
              CREATE TABLE b PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1), (2)""")
    flags = "--snapshot", "--truncates", "-o", "partition-root"
    assert [change[0] for change in stream.changes(*flags)] == ["r", "r"]
    db.run("TRUNCATE a")
    assert stream.changes(*flags) == [("t", None, None), ("r", None, {"id": 2})]


def test_a_copy_of_debeziums_slot_goes_on_where_it_stopped(db, stream):
    theirs = db.create_slot("pgoutput")
    db.run("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
    theirs.advance(flush_wal(db))
    db.run("INSERT INTO t VALUES (2)")
    db.run("SELECT pg_drop_replication_slot(%s)", stream.slot.name)
    copy = "SELECT pg_copy_logical_replication_slot(%s, %s, false, 'wal2json')"
    db.run(copy, theirs.name, stream.slot.name)
    assert stream.changes() == [("c", None, {"id": 2})]


def test_standard_output_truncates_before_each_copy(db, stream):
    db.run("CREATE TABLE t AS SELECT 1 id")
    flags = "--format= Debezium-Plain", "--snapshot", "--truncates"
    lines = wal2json(*stream.arguments, *flags).stdout.splitlines()
    assert [json.loads(line)["op"] for line in lines] == ["t", "r"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-o", "only-changes"], "take each event's rows to be whole"),
        (["-o", "include-schema-changes=off"], "need each table's types"),
        (["-o", "include-lsn=off"], "has its position"),
        (["-o", "big-numbers-as-string"], "decide how a number is written"),
        (["-o", "stream-changes"], "only what has been committed"),
        (["--format=3", "--truncates"], "is for the formats debezium and debezium-plain"),
    ],
)
def test_options_that_would_make_events_untrue(flags, reason):
    assert reason in wal2json("stream", "-Ss", "--format=debezium", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("last_words", "event"),
    [("INSERT INTO t VALUES (2)", ("c", None, {"id": 2})), ("TRUNCATE t", ("t", None, None))],
)
def test_a_copy_follows_the_backlog_of_an_earlier_table_with_its_name(
    db, stream, last_words, event
):
    db.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    stream("--snapshot", "--truncates")
    db.run(last_words)
    db.run("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (3)")
    assert stream.changes("--snapshot", "--truncates") == [
        event,
        ("t", None, None),
        ("r", None, {"id": 3}),
    ]
    db.run("DROP TABLE t")
    assert stream.changes("--snapshot", "--truncates") == [("t", None, None)]
