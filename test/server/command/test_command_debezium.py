"""Debezium's formats with no JVM. test/clients compares them with Debezium itself."""

import base64
import contextlib
import json
from decimal import Decimal

import psycopg2
import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.command import records_in, wal2json
from support.event_consumers import UNAVAILABLE, payload_of, rows_by_count, source_rows
from support.hash_key import set_hash_key
from support.stream import flush_wal
from support.workload import values
from support.workload.transactions import Workload

pytestmark = pytest.mark.usefixtures("command")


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
            value = {name: each for name, each in value.items() if name != "wal2json.exact_values"}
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
    events = stream() + stream("--snapshot")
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
        ("c", None, {"id": 2, "n": 6, "body": UNAVAILABLE}),  # the row is gone by now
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


@pytest.mark.parametrize(
    ("kind", "usual", "odd", "sent"),
    [
        ("int[]", "{1}", "{{1,2},{3,NULL}}", [1, 2, 3, None]),
        ("json[]", "{1}", '[0:0][1:2]={{"[1]",NULL}}', ["[1]", None]),
        ("numeric(5, 2)", "1", "NaN", None),
        ("numeric(5, 2) NOT NULL", "1", "NaN", "AA=="),
        ("numeric(5, 2)[]", "{1}", "{0.01,NaN}", ["AQ==", None]),
        ("numeric", "1", "NaN", None),
        ("timestamp", "2026-01-01", "294276-01-01", None),
        ("interval", "1 day", "300000 years", None),
    ],
)
def test_a_value_that_does_not_fit_leaves_the_type_alone(db, stream, kind, usual, odd, sent):
    stream.format = "debezium"
    db.run(f"CREATE TABLE t (v {kind}); INSERT INTO t VALUES (%s), (%s)", usual, odd)
    first, second = stream()
    assert first["schema"] == second["schema"]
    assert second["payload"]["after"] == {"v": sent}
    assert stream.messages.count('column "v" of table "public"."t" has values') == 1


LARGE_VALUES = {
    "numeric": "repeat('123456789', 900)::numeric",
    "numeric[]": "array_fill(1.5, '{900}')",
    "float8[]": "array_fill(1.5::float8, '{900}')",
    "bool[]": "array_fill(true, '{9000}')",
    "date[]": "array_fill(date '2026-01-01', '{900}')",
    "bit varying": "repeat('10', 40000)::varbit",
    "path": "('[' || repeat('(1,2),', 900) || '(3,4)]')::path",
}


def with_large_values(db, values, key="id int PRIMARY KEY DEFAULT 1"):
    db.run(f"CREATE TABLE t ({key}, n int)")
    for number, kind in enumerate(values):
        db.run(f"ALTER TABLE t ADD c{number} {kind}, ALTER c{number} SET STORAGE EXTERNAL")
    columns = ", ".join(f"c{number}" for number in range(len(values)))
    db.run(f"INSERT INTO t ({columns}) VALUES ({', '.join(values.values())})")


def test_an_unchanged_value_with_no_placeholder_is_read_from_its_row(db, stream):
    stream.format = "debezium"
    with_large_values(db, LARGE_VALUES)
    db.run("UPDATE t SET n = 1")
    insert, update = stream()
    assert update["schema"] == insert["schema"]
    assert update["payload"]["after"] == insert["payload"]["after"] | {"n": 1}

    db.run("UPDATE t SET n = 2; DELETE FROM t")
    update, _ = stream()
    assert update["schema"] == insert["schema"]
    assert fits(update["schema"], update["payload"])
    assert "stale" not in stream.messages


@pytest.mark.parametrize(
    ("key", "new_key"),
    [
        ("id int PRIMARY KEY DEFAULT 1", "2"),
        ("id text PRIMARY KEY DEFAULT 'a'", "'it''s \"é\"'"),
        ("id timestamptz DEFAULT now(), b bytea DEFAULT 'x', PRIMARY KEY (b, id)", "'epoch'"),
    ],
)
def test_a_row_takes_its_large_values_to_a_new_key(db, stream, key, new_key):
    long = "repeat('x', 9000)"
    with_large_values(db, {"text": long, "json": f"""(E'[\\n"' || {long} || '"]')::json"""}, key)
    db.run(f"UPDATE t SET id = {new_key}")
    (_, _, old), _, (_, _, new) = stream.changes()
    assert new == old | {"id": new["id"]} != old


def test_a_value_that_is_read_from_its_row_is_hashed_and_filtered_as_ever(db, stream):
    with_large_values(db, {"text": "repeat('x', 9000)", "varchar": "repeat('secret', 900)"})
    set_hash_key(db)
    db.run("UPDATE t SET id = 2")
    flags = "-ohash-columns=public.t.c0", "-ofilter-columns=public.t.c1"
    (_, _, old), _, (_, _, new) = stream.changes(*flags)
    assert new == old | {"id": 2}
    assert list(new) == ["id", "n", "c0"]
    assert "xxx" not in new["c0"]


def test_a_table_whose_row_cannot_be_read_is_copied_again(db, stream):
    with_large_values(db, {"text": "repeat('x', 9000)"}, "id money PRIMARY KEY DEFAULT 1")
    stream("--snapshot")
    db.run("UPDATE t SET id = 2")
    events = stream("--snapshot")
    assert "is stale (unchanged)" in stream.messages
    assert [payload_of(event)["op"] for event in events] == ["d", "c", "t", "r"]
    assert rows_by_count(events[2:]) == source_rows(db, stream.format)


@pytest.mark.parametrize("format", ["debezium", "debezium-plain"])
@pytest.mark.parametrize(
    ("change", "is_copied"),
    [
        ("ADD n int DEFAULT 7", True),
        ("RENAME v TO w", True),
        ("DROP v, ADD v text", True),
        ("RENAME TO u", True),
        ("ADD n int", False),
        ("ALTER v TYPE text, ALTER v SET DEFAULT 'x', ALTER v SET NOT NULL", False),
        ("ADD n int DEFAULT 7, ALTER id TYPE bigint", False),
    ],
)
def test_rows_are_sent_again_only_if_they_have_changed(db, stream, format, change, is_copied):
    stream.format = format
    db.run("CREATE TABLE t (id int PRIMARY KEY, v varchar(9)); INSERT INTO t VALUES (1, 'a')")
    events = stream("--snapshot")
    db.run(f"ALTER TABLE t {change}")
    assert rows_by_count(events + stream("--snapshot")) == source_rows(db, format)
    assert ("copied" in stream.messages) == is_copied


def test_random_changes_under_a_deferrable_key_never_put_two_rows_under_one(db, stream, chance):
    db.run("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, n int)")
    db.run("ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE other (id int PRIMARY KEY)")
    for _ in range(40 * EFFORT):
        db.run("BEGIN")
        for _ in range(chance.randint(1, 6)):
            id, n = chance.randrange(6), chance.randrange(3)
            db.run(
                chance.pick(
                    *[f"INSERT INTO t VALUES ({id}, {n})"] * 3,
                    f"UPDATE t SET id = (id + 1) % 6 WHERE n <> {n}",
                    f"UPDATE t SET n = {n} WHERE id = {id}",
                    f"DELETE FROM t WHERE id = {id} AND n = {n}",
                    "TRUNCATE other",
                )
            )
        db.run(
            "DELETE FROM t WHERE ctid NOT IN (SELECT DISTINCT ON (id) ctid FROM t ORDER BY id, n)"
        )
        db.run("COMMIT")
    rows = {}
    for _, before, after in stream.changes("-oadd-tables=public.t,public.other"):
        assert not before or rows.pop(before["id"]) == before
        assert not after or rows.setdefault(after["id"], after) is after
    assert sorted((id, row["n"]) for id, row in rows.items()) == db.run("TABLE t ORDER BY id")


DEFAULTS = """
    5; -5; 1.5; -1.5; 3000000000; 1e30; 1e400; true; NULL; 'NaN'::numeric; 'Infinity'::float8;
    1.5::real; 'a'::text; 'it''s'::varchar; 'ab'::char(3); 'a(b)'::name; B'101'; '\\x01'::bytea;
    '12.5'::money; date '9999-12-31'; date 'infinity'; date '0044-03-15 BC'; time '01:02:03.6';
    timetz '01:02+03'; timestamp '2020-01-02 03:04:05.678901'; timestamp '294276-01-01';
    timestamptz '2020-01-02 03:04+05'; interval '1 day 2 hours'; '{"a": 1}'::json;
    '{"a": 1}'::jsonb; '<a/>'::xml; 'a'::mood; ARRAY[1];
    '00000000-0000-0000-0000-000000000001'::uuid; '(1,2)'::point; '1'; '2020-01-02'; '01:02';
    '{}'; now(); CURRENT_DATE; LOCALTIME; 1 + 1; (1.5)::int; 'a' || 'b'; md5('a')"""
TYPES_WITH_DEFAULTS = """
    smallint; int; bigint; real; float8; numeric; numeric(5, 2); money; oid; bool; text;
    varchar(9); char(3); name; bytea; bit(1); bit(3); varbit; date; time; time(0); timetz;
    timestamp; timestamp(0); timestamptz; timestamptz(3); interval; json; jsonb; xml; uuid; mood;
    int[]; point; inet; tsvector"""


@pytest.mark.parametrize("format", ["debezium", "debezium-plain"])
def test_every_type_with_a_default_of_every_form(db, stream, format):
    """A default in a schema fits its field. One that is no stand-in is what a row really gets."""
    stream.format = format
    db.run("CREATE TYPE mood AS ENUM ('a'); SET timezone = UTC")
    defaults = DEFAULTS.split(";")
    for number, kind in enumerate(TYPES_WITH_DEFAULTS.split(";")):
        db.run(f"CREATE TABLE t{number} (id int PRIMARY KEY); INSERT INTO t{number} VALUES (1)")
        for place, default in enumerate(defaults):
            with contextlib.suppress(psycopg2.Error):
                db.run(f"ALTER TABLE t{number} ADD c{place} {kind} DEFAULT {default}")
        with contextlib.suppress(psycopg2.Error):
            db.run(f"ALTER TABLE t{number} ADD required {kind} NOT NULL DEFAULT '1'")
        db.run(f"INSERT INTO t{number} VALUES (2); DELETE FROM t{number} WHERE id = 2")
    events = stream()
    assert len(events) > 100
    shown = 0
    for event in events if format == "debezium" else []:
        assert fits(event["schema"], event["payload"]), event
        row = event["payload"]["after"] or {"id": None}
        for field in event["schema"]["fields"][1]["fields"] if row["id"] == 2 else []:
            if "default" not in field or field["field"] == "required":
                continue
            default = defaults[int(field["field"][1:])].strip()
            is_computed = default in ("now()", "CURRENT_DATE", "LOCALTIME", "md5('a')")
            assert fits(field, field["default"]), (default, field)
            # As in Debezium, a constant is not padded to the column's length.
            is_padded = isinstance(row[field["field"]], str) and row[field["field"]].endswith(" ")
            assert is_computed or is_padded or field["default"] == row[field["field"]], (
                default,
                field,
            )
            shown += 1
    assert shown > 100 or format != "debezium"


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
    events = stream("--snapshot", "--jobs=2")
    marks = {event["after"]["id"]: (event["op"], event["source"]["snapshot"]) for event in events}
    first, last = ("r", "first_in_data_collection"), ("r", "last_in_data_collection")
    assert (marks, len(events)) == ({1: first, 2: ("r", "true"), 3: last, 4: last}, 4)


@pytest.mark.parametrize(
    ("statement", "row"),
    [
        ("ALTER TABLE t ALTER id TYPE bigint USING id + 1", {"id": 2, "m": "a"}),
        ("ALTER TYPE mood RENAME VALUE 'a' TO 'b'", {"id": 1, "m": "b"}),
    ],
)
def test_rows_are_replaced_after_a_truncate(db, stream, statement, row):
    db.run("""CREATE TYPE mood AS ENUM ('a'); CREATE TABLE t (id int PRIMARY KEY, m mood);
              INSERT INTO t VALUES (1, 'a')""")
    assert len(stream("--snapshot")) == 1
    db.run(statement)
    assert stream.changes("--snapshot") == [("t", None, None), ("r", None, row)]


@pytest.mark.parametrize("statement", ["TRUNCATE t, u", "DROP TABLE t, u"])
def test_emptied_tables(db, stream, statement):
    db.run("CREATE TABLE t AS SELECT 1 id; CREATE TABLE u AS SELECT 1 id")
    db.run(statement)
    events = [(event["op"], event["source"]["table"]) for event in stream()]
    assert sorted(events[2:]) == [("t", "t"), ("t", "u")]


def test_a_tree_under_its_root_is_replaced_whole(db, stream):
    db.run("""CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
              CREATE TABLE a PARTITION OF t FOR VALUES IN (1);
              CREATE TABLE b PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1), (2)""")
    flags = "--snapshot", "-o", "partition-root"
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


def test_standard_output_truncates_before_each_copy_unless_its_slot_is_new(db, stream):
    db.run("CREATE TABLE t AS SELECT 1 id")

    def operations(*more):
        flags = "--format= Debezium-Plain", "--snapshot", "--create", "--until=now", *more
        lines = wal2json("stream", "-d", db.dsn, *flags).stdout.splitlines()
        return "".join(json.loads(line)["op"] for line in lines)

    assert [operations("-Snew"), operations("-Snew")] == ["r", "tr"]
    assert operations("-Sother", "--truncates") == "tr"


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
    stream("--snapshot")
    db.run(last_words)
    db.run("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (3)")
    assert stream.changes("--snapshot") == [
        event,
        ("t", None, None),
        ("r", None, {"id": 3}),
    ]
    db.run("DROP TABLE t")
    assert stream.changes("--snapshot") == [("t", None, None)]
