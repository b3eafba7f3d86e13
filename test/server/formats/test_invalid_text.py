"""Bytes that are not text in the database's encoding, by each way that they can reach a record."""

import json

import pytest

from support.cluster import server_major
from support.database import Database
from support.stream import Stream

# Damage is otherwise left by old releases, faulty extensions and disks.
DAMAGE = "CREATE CAST (bytea AS text) WITHOUT FUNCTION"
BAD, MENDED = r"'a\303\251\342\202z'::bytea::text", "aé\ufffd\ufffdz"
WITH_NUL = r"'a\000 b'::bytea::text"

every_format = pytest.mark.parametrize("format_version", [1, 2, 3])


def records(slot, **options):
    """From a walsender, and the same through SQL. Each way decodes UTF-8 strictly."""
    with Stream(slot, **options) as stream:
        streamed = stream.records()
    assert streamed == slot.peek(**options)
    return streamed


def values(slot, format_version):
    """Those of the only row."""
    sent = records(slot, format_version=format_version, include_empty_transaction=False)
    if format_version == 1:
        return sent[0]["change"][0]["columnvalues"]
    (row,) = (record for record in sent if record["action"] == "I")
    if format_version == 2:
        return [column["value"] for column in row["columns"]]
    return list(row["new"].values())


def insert(db, *expressions):
    """Makes a table of one row, and gives a slot from before that."""
    columns = ", ".join(f"{value} AS c{number}" for number, value in enumerate(expressions))
    db.run(DAMAGE)
    slot = db.create_slot()
    db.run(f"CREATE TABLE t AS SELECT {columns}")
    return slot


@every_format
def test_each_invalid_byte_of_a_value_is_replaced(db, format_version):
    db.run("CREATE DOMAIN word AS text; CREATE TYPE words AS RANGE (subtype = text)")
    slot = insert(
        db,
        *(f"{BAD}::{kind}" for kind in ("text", "varchar", "bpchar", "name", "word")),
        f"words({BAD}, NULL)",  # written by the type's output function
        f"repeat('é', 50000) || {BAD}",  # compressed, and written in pieces
    )
    expected = [*[MENDED] * 5, f"[{MENDED},)", "é" * 50000 + MENDED]
    assert values(slot, format_version) == expected


@every_format
def test_values_within_values_are_mended(db, format_version):
    db.run("CREATE TYPE pair AS (a text, b int)")
    slot = insert(
        db, f"ARRAY[{BAD}, 'b']", f"ROW({BAD}, 1)::pair", f"jsonb_build_object({BAD}, {BAD})"
    )
    array, pair, document = values(slot, format_version)
    if format_version == 3:
        assert (array, pair) == ([MENDED, "b"], {"a": MENDED, "b": 1})
    else:
        assert (array, pair) == (f"{{{MENDED},b}}", f"({MENDED},1)")
        document = json.loads(document)
    assert document == {MENDED: MENDED}


def test_damaged_json_is_not_nested(db):
    slot = insert(db, f"json_build_array({BAD})")
    (row,) = (record for record in records(slot, format_version=3) if record["action"] == "I")
    assert (row["new"], row["new_text"]) == ({"c0": None}, {"c0": f'["{MENDED}"]'})
    assert values(slot, 1) == values(slot, 2) == [f'["{MENDED}"]']


@every_format
def test_text_ends_at_a_nul_as_when_the_server_prints_it(db, format_version):
    db.run("CREATE TYPE pair AS (a text, b int)")
    slot = insert(db, WITH_NUL, f"ARRAY[{WITH_NUL}, 'c']", f"ROW({WITH_NUL}, 1)::pair")
    if format_version == 3:
        assert values(slot, 3) == ["a", ["a", "c"], {"a": "a", "b": 1}]
    else:
        printed = db.run("SELECT concat(c0), concat(c1), concat(c2) FROM t")[0]
        assert values(slot, format_version) == list(printed) == ["a", "{a,c}", "(a,1)"]


@every_format
def test_a_char_inside_a_type_that_the_server_prints(db, format_version):
    db.run('CREATE TYPE chars AS RANGE (subtype = "char")')
    slot = insert(db, 'chars((-61)::"char", NULL)')
    assert values(slot, format_version) == [r'["\\303",)' if server_major() >= 15 else "[\ufffd,)"]


@every_format
def test_a_role_that_was_named_in_another_encoding(db, format_version):
    latin1 = Database(db.cluster, "ENCODING LATIN1")
    latin1.run(f'CREATE ROLE "rené{format_version}"')
    role = latin1.value("SELECT oid FROM pg_roles WHERE rolname = %s", f"rené{format_version}")
    slot = insert(db, f"{role}::regrole")
    try:
        assert values(slot, format_version) == [f'"ren\ufffd{format_version}"']
    finally:
        latin1.run(f'DROP ROLE "rené{format_version}"')
        latin1.drop()


@every_format
def test_names_defaults_labels_and_prefixes_are_mended(db, format_version):
    db.run(DAMAGE)
    slot = db.create_slot()
    script = """
        CREATE SCHEMA @; CREATE TYPE @.@e AS ENUM ('@'); CREATE TYPE @.@c AS (@ int);
        CREATE TABLE @.@ (@ text PRIMARY KEY DEFAULT '@', e @.@e DEFAULT '@', c @.@c);
        INSERT INTO @.@ (c) VALUES ('(1)'); UPDATE @.@ SET c = NULL; TRUNCATE @.@;
        PERFORM pg_logical_emit_message(true, '@', 'content')"""
    db.run("""CREATE FUNCTION run(body text) RETURNS void LANGUAGE plpgsql AS
        $$ BEGIN EXECUTE 'DO $do$ BEGIN ' || body || '; END $do$'; END $$""")
    for name in (BAD, "'sound'"):
        db.run(f"SELECT run(array_to_string(%s, {name}))", script.split("@"))

    options = {"include_default": True, "include_pk": True} if format_version < 3 else {}
    sent = records(slot, format_version=format_version, include_empty_transaction=False, **options)
    text = json.dumps(sent, ensure_ascii=False)
    assert text.count(MENDED) == text.count("sound") > 10


def test_a_warning_names_the_column(db):
    slot = insert(db, "'sound'::text", BAD, WITH_NUL)
    logged = len(db.cluster.log())
    with db.connect() as reader:
        reader.run("SELECT FROM pg_logical_slot_peek_changes(%s, NULL, NULL)", slot.name)
        (warning,) = reader.connection.notices
    assert 'text is not valid in encoding "UTF8"' in warning
    assert 'writing column "c1" of table "public"."t"' in db.cluster.log()[logged:]


@every_format
@pytest.mark.parametrize(
    ("encoding", "sent"),
    [
        ("EUC_JP", b"\xc9\xbd\\ufffd"),
        ("LATIN1", b"\xc9\xbd\xbc"),
        ("SQL_ASCII", b"\xc9\xbd\xbc"),
    ],
)
def test_the_databases_encoding_decides(cluster, format_version, encoding, sent):
    db = Database(cluster, f"ENCODING {encoding}")
    slot = insert(db, r"'\311\275\274'::bytea::text")
    messages = db.column(
        "SELECT data FROM pg_logical_slot_peek_binary_changes(%s, NULL, NULL, %s, %s)",
        slot.name,
        "format-version",
        str(format_version),
    )
    db.drop()
    assert b'"' + sent + b'"' in b"".join(messages)
