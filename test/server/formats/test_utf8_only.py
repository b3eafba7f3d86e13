"""Bytes that the database's encoding allows, but that have no form in UTF-8, block no reader."""

import base64
import json

import pytest

from support.command import records_in, wal2json
from support.comparison import REPLICATION, Request, read
from support.pins import options_in_hint
from support.session import error_of
from support.snapshots import snapshot_messages, with_extension

# An encoding, bytes that are valid in it, and what a reader of UTF-8 gets for them.
TEXTS = {
    "SQL_ASCII": (b"caf\xe9 \xc3\xa9", "caf\ufffd é"),
    "WIN1252": (b"caf\xe9 \x81\x80", "café \ufffd€"),
    "EUC_JP": (b"\xa4\xa2\xf5\xa1\xa4\xa4", "あ\ufffdい"),
}
FORMATS = ["1", "2", "3", "debezium", "debezium-plain"]

every_encoding = pytest.mark.parametrize("encoding", TEXTS)


def run_raw(db, sql, stored):
    """Each @ in the statements stands for those bytes, unconverted."""
    db.run(
        """CREATE OR REPLACE FUNCTION pg_temp.run(script bytea) RETURNS void LANGUAGE plpgsql AS
        $$ BEGIN EXECUTE convert_from(script, getdatabaseencoding()); END $$;
        SET client_min_messages = error; SELECT pg_temp.run(%s)""",
        sql.encode().replace(b"@", stored),
    )


def streamed(slot, client_encoding="UTF8", version=3, *more):
    options = [("format-version", str(version)), *more]
    outcome = read(slot, Request(options, REPLICATION, f"SET client_encoding = {client_encoding}"))
    assert outcome.error is None, outcome.error.message_primary
    return outcome


def records_of(outcome, action):
    records = (json.loads(message.data.encode()) for message in outcome.messages)  # strict UTF-8
    return [record for record in records if record["action"] == action]


@every_encoding
def test_format_3_mends_what_it_cannot_convert(new_db, encoding):
    db, (stored, mended) = new_db(f"ENCODING {encoding}"), TEXTS[encoding]
    slot = db.create_slot()
    run_raw(
        db,
        """CREATE TABLE t AS SELECT '@' AS a, repeat('x@', 999) AS b, ARRAY['@'] AS c,
            to_jsonb('@'::text) AS d, to_json('@'::text) AS e""",
        stored,
    )
    for transactional in (True, False):
        db.run("SELECT pg_logical_emit_message(%s, 'p', %s)", transactional, stored)
    outcome = streamed(slot)
    [row] = records_of(outcome, "I")
    assert list(row["new"].values()) == [mended, f"x{mended}" * 999, [mended], mended, None]
    assert row["new_text"] == {"e": f'"{mended}"'}
    assert [each["content_hex"] for each in records_of(outcome, "M")] == [stored.hex()] * 2
    warnings = {warning.message_primary for warning in outcome.warnings}
    assert warnings == {'text is not valid in encoding "UTF8"'}


@every_encoding
def test_the_stored_bytes_still_go_where_nothing_is_converted(new_db, encoding):
    db, (stored, _) = new_db(f"ENCODING {encoding}"), TEXTS[encoding]
    slot = db.create_slot()
    run_raw(db, "CREATE TABLE t AS SELECT '@' AS a", stored)
    for reader in [("UTF8", 1), ("UTF8", 2), (encoding, 3)]:
        text = "".join(message.data for message in streamed(slot, *reader).messages)
        assert stored in text.encode(errors="surrogateescape")
    assert any(stored in row.data for row in slot.rows(binary=True, format_version=3))


def test_the_option_serves_the_sql_functions(new_db, version):
    db = new_db("ENCODING SQL_ASCII")
    slot = db.create_slot()
    run_raw(db, "CREATE TABLE t AS SELECT '@' AS a", b"\xe9")
    db.session.connection.set_client_encoding("UTF8")
    assert r'"\ufffd"' in "".join(slot.messages(format_version=version, utf8_only=True))


@every_encoding
def test_format_3_is_mended_in_the_sql_functions_that_return_text(new_db, encoding):
    db, (stored, mended) = with_extension(new_db(f"ENCODING {encoding}")), TEXTS[encoding]
    slot = db.create_slot()
    run_raw(db, "CREATE TABLE t AS SELECT '@' AS a", stored)
    db.session.connection.set_client_encoding("UTF8")
    assert any(stored in row.data for row in slot.rows(binary=True, format_version=3))
    for messages in (
        snapshot_messages(db, "t", format_version=3),
        slot.messages(consume=True, format_version=3),
    ):
        records = [json.loads(line) for message in messages for line in message.splitlines()]
        assert [each["new"] for each in records if "new" in each] == [{"a": mended}]


@every_encoding
def test_a_damaged_name_in_a_warning_stops_nothing(new_db, encoding):
    db, (stored, mended) = new_db(f"ENCODING {encoding}"), TEXTS[encoding]
    slot = db.create_slot()
    run_raw(db, """CREATE TABLE "@" AS SELECT '@' AS "v@"; DELETE FROM "@" """, stored)
    outcome = streamed(
        slot, "UTF8", 3, ("missing-identity", "warn"), ("include-schema-changes", "off")
    )
    assert [each["new"] for each in records_of(outcome, "I")] == [{f"v{mended}": mended}]
    shown = mended.replace("\ufffd", "??" if encoding == "EUC_JP" else "?")
    assert outcome.warnings[-1].message_primary == (
        f'no tuple identifier for DELETE in table "public"."{shown}"'
    )
    by_default = streamed(slot, "UTF8", 3, ("missing-identity", "warn"))
    assert [each["table"] for each in records_of(by_default, "stale")] == [mended]


@every_encoding
def test_the_stop_at_a_rename_has_a_hint_that_covers_damaged_names(new_db, encoding):
    db, (stored, _) = new_db(f"ENCODING {encoding}"), TEXTS[encoding]
    run_raw(db, 'CREATE TABLE "@" (id int, secret text)', stored)
    slot = db.create_slot()
    run_raw(
        db, """ALTER TABLE "@" RENAME secret TO "@"; INSERT INTO "@" SELECT 7, 'hush'""", stored
    )
    db.session.connection.set_client_encoding("UTF8")
    error = error_of(slot.messages, format_version=3, filter_columns="*.*.secret")
    [(_, entry)] = options_in_hint(error)
    assert slot.peek(format_version=3, filter_columns=f"*.*.secret,{entry}")[-2]["new"] == {"id": 7}


def test_tables_whose_names_read_alike_are_described_in_turn(new_db):
    db = new_db("ENCODING SQL_ASCII")
    slot = db.create_slot()
    for name, column in (b"\xe8", "a"), (b"\xe9", "b"):
        run_raw(db, f"CREATE TABLE @ AS SELECT '@' AS {column}", name)
    run_raw(db, "INSERT INTO @ VALUES ('')", b"\xe8")
    described = records_of(streamed(slot), "R")
    assert [(each["table"], each["columns"][0]["name"]) for each in described] == [
        ("\ufffd", column) for column in "aba"
    ]


def rows_in(events):
    """The schema, the table and the values by name of each new row, in any format."""
    for event in events:
        event = event.get("payload", event)
        for change in event.get("change", ()):
            if change["kind"] == "insert":
                row = zip(change["columnnames"], change["columnvalues"], strict=True)
                yield change["schema"], change["table"], dict(row)
        if event.get("action") == "I":
            row = event.get("new") or {each["name"]: each["value"] for each in event["columns"]}
            yield event["schema"], event["table"], row
        if event.get("after"):
            yield event["source"]["schema"], event["source"]["table"], event["after"]


class Command:
    def __init__(self, db, format_, folder):
        self.folder = folder
        self.source = "-d", with_extension(db).dsn, "-S", "s"
        self.arguments = *self.source, f"--format={format_}", f"--to={folder}"

    def stream(self):
        """Gives its messages."""
        return wal2json("stream", *self.arguments, "--create", "--snapshot", "--until=now").stderr

    def rows(self):
        return list(rows_in(records_in(self.folder)))


@pytest.mark.parametrize(
    ("encoding", "format_"),
    [("SQL_ASCII", each) for each in FORMATS] + [("WIN1252", "3"), ("EUC_JP", "debezium-plain")],
)
def test_the_command_copies_and_streams_values(new_db, command, tmp_path, encoding, format_):
    db, (stored, mended) = new_db(f"ENCODING {encoding}"), TEXTS[encoding]
    reader = Command(db, format_, tmp_path)
    for sql in ["CREATE TABLE t AS SELECT '@' AS v", "INSERT INTO t VALUES ('@')"]:
        run_raw(db, sql, stored)
        assert 'writing column "v" of table "public"."t"' in reader.stream()
    assert reader.rows() == [("public", "t", {"v": mended})] * 2


@pytest.mark.parametrize("format_", FORMATS)
def test_the_command_copies_and_streams_names(new_db, command, tmp_path, format_):
    db, (stored, mended) = new_db("ENCODING SQL_ASCII"), TEXTS["SQL_ASCII"]
    reader = Command(db, format_, tmp_path)
    run_raw(
        db,
        """CREATE SCHEMA "@"; CREATE TYPE "@"."@e" AS ENUM ('@');
        CREATE TABLE "@"."@" ("@" "@"."@e" DEFAULT '@'); INSERT INTO "@"."@" DEFAULT VALUES""",
        stored,
    )
    assert f'copied "{mended}"."{mended}": 1 row' in reader.stream()
    run_raw(db, 'INSERT INTO "@"."@" DEFAULT VALUES', stored)
    assert "copied" not in reader.stream()
    assert reader.rows() == [(mended, mended, {mended: mended})] * 2
    checked = wal2json("check", *reader.source[:2])
    assert mended in checked.stdout + checked.stderr  # it has no replica identity


def test_a_debezium_message_keeps_its_bytes(new_db, command, tmp_path):
    db = new_db("ENCODING SQL_ASCII")
    reader = Command(db, "debezium-plain", tmp_path)
    reader.stream()
    db.run("SELECT pg_logical_emit_message(true, 'p', %s)", b"caf\xe9")
    reader.stream()
    [event] = records_in(tmp_path)
    assert base64.b64decode(event["message"]["content"]) == b"caf\xe9"


def test_the_command_passes_the_stored_bytes_on_request(new_db, command):
    db = with_extension(new_db("ENCODING SQL_ASCII"))
    run_raw(db, "CREATE TABLE t AS SELECT '@' AS v", b"caf\xe9")
    source = "-d", f"{db.dsn} client_encoding=SQL_ASCII", "-S", "s"
    output = wal2json("stream", *source, "--create", "--snapshot", "--until=now").stdout
    assert b'"caf\xe9"' in output.encode(errors="surrogateescape")
