"""The edges of what a database and a client can ask for: encodings, widths and long lists."""

import json

import pytest

from support.comparison import REPLICATION, SQL, Request, read
from support.database import plugin_options
from support.format3_schema import parse_records
from support.session import error_of


def new_rows(messages):
    """The table and new row of each insert and update, whatever the format."""
    rows = []
    for record in map(json.loads, messages):
        for change in record.get("change", [record]):
            if "columnnames" in change:
                row = dict(zip(change["columnnames"], change["columnvalues"], strict=True))
            elif change.get("action") not in ("I", "U"):
                continue
            elif "new" in change:
                row = change["new"]
            else:
                row = {column["name"]: column["value"] for column in change["columns"]}
            rows.append((change["table"], row))
    return rows


def bytes_sent(slot, version, interface, encoding):
    options = [("format-version", str(version))]
    outcome = read(slot, Request(options, interface, f"SET client_encoding = {encoding}"))
    assert outcome.error is None
    texts = [message.data for message in outcome.messages]
    if version == 3:
        parse_records(texts)
    return "\n".join(texts).encode(errors="surrogateescape")


@pytest.mark.parametrize(
    ("encoding", "word", "stored"),
    [
        ("LATIN1", "déjàÿ", b"d\xe9j\xe0\xff"),
        ("EUC_JP", "表示ｱ", b"\xc9\xbd\xbc\xa8\x8e\xb1"),
        ("SQL_ASCII", "déjà", "déjà".encode()),
    ],
    ids=["latin1", "euc_jp", "sql_ascii"],
)
def test_an_encoding(new_db, version, encoding, word, stored):
    db = new_db(f"ENCODING {encoding}")
    db.run(f"CREATE TABLE other (v text); CREATE TABLE {word} ({word} text)")
    slot = db.create_slot()
    # Long enough to be written in pieces, one of which ends inside a character.
    value = '"\\\n' + word * 3000
    db.run(f"INSERT INTO {word} VALUES (%s)", value)
    db.run("INSERT INTO other VALUES ('filtered')")
    db.run("SELECT pg_logical_emit_message(true, %s, %s)", word, word)

    def message(text):
        return b'"prefix":"%s","content":"%s"}' % (text, text)

    messages = slot.messages(format_version=version, add_tables=f"*.*{word}", add_msg_prefixes=word)
    assert new_rows(messages) == [(word, {word: value})]
    assert message(word.encode()) in "".join(messages).encode()
    assert message(stored) in b"".join(slot.messages(format_version=version, binary=True))
    assert message(stored) in bytes_sent(slot, version, REPLICATION, encoding)
    # In a stream, only format 3 follows the client's encoding.
    converted = word.encode() if version == 3 else stored
    assert message(converted) in bytes_sent(slot, version, REPLICATION, "UTF8")


def test_sql_ascii_passes_any_bytes(new_db, version):
    db = new_db("ENCODING SQL_ASCII")
    db.run("CREATE TABLE t (v text)")
    slot = db.create_slot()
    db.run(r"""INSERT INTO t VALUES (E'\xff\x80"\xc3')""")
    for interface in (SQL, REPLICATION):
        assert b'"\xff\x80\\"\xc3"' in bytes_sent(slot, version, interface, "SQL_ASCII")


def test_euc_jp_is_read_by_character(new_db, version):
    """Read as bytes, the middle of 表示 (c9 bd bc a8) is 充 (bd bc)."""
    db = new_db("ENCODING EUC_JP")
    db.run("CREATE TABLE 表示 (); CREATE TABLE 表充示 ()")
    slot = db.create_slot()
    db.run(r"""INSERT INTO 表示 SELECT; INSERT INTO 表充示 SELECT;
               SELECT pg_logical_emit_message(true, 'p', '\xc9bdbc'::bytea)""")
    messages = slot.messages(format_version=version, add_tables="*.*充*")
    assert new_rows(messages) == [("表充示", {})]
    assert '"content_hex":"c9bdbc"' in "".join(messages)


def test_no_columns(db, version):
    db.run("CREATE TABLE t (); CREATE TABLE u (gone int PRIMARY KEY); ALTER TABLE u DROP gone")
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    slot = db.create_slot()
    db.run("INSERT INTO t SELECT; INSERT INTO u SELECT; DELETE FROM t; TRUNCATE t, u")
    db.run("SET wal2json.options = 'include-pk include-type-oids include-default include-truncate'")
    messages = slot.messages(format_version=version)
    assert new_rows(messages) == [("t", {}), ("u", {})]
    empty_identity = {1: '"keyvalues":[]', 2: '"identity":[]', 3: '"old":{}'}[version]
    assert empty_identity in "".join(messages)


def test_the_most_columns(db, version):
    row = {f"{'c' * 58}{number}": number for number in range(1, 1601)}
    *_, last = row
    columns = ", ".join(f"{name} int2 DEFAULT {number}" for name, number in row.items())
    db.run(f"CREATE TABLE t ({columns}); ALTER TABLE t REPLICA IDENTITY FULL")
    slot = db.create_slot()
    db.run(f"INSERT INTO t DEFAULT VALUES; UPDATE t SET {last} = NULL; DELETE FROM t")
    db.run("SET wal2json.options = 'include-default include-column-positions include-not-null'")
    assert new_rows(slot.messages(format_version=version)) == [
        ("t", row),
        ("t", row | {last: None}),
    ]


def long_list(pattern, entries):
    return ",".join(map(pattern.format, range(1, entries + 1)))


def test_long_lists_work_to_their_last_entry(db):
    """In quadratic time these would outlast the shared cluster's statement_timeout."""
    db.run("CREATE TABLE t100000 (v text, c100000_ text); CREATE TABLE t100001 (v text)")
    db.run("CREATE TABLE t99999 (v text)")
    slot = db.create_slot()
    db.run("""
        INSERT INTO t100000 VALUES ('kept', 'hidden');
        INSERT INTO t100001 VALUES ('hidden');
        INSERT INTO t99999 VALUES ('hidden');
        SELECT pg_logical_emit_message(true, 'p100000', 'heard');
        SELECT pg_logical_emit_message(true, 'p99999', 'hidden');
        SELECT pg_logical_emit_message(true, 'p100001', 'hidden')""")
    lists = {
        "add_tables": long_list("public.t{}", 100_000),
        "filter_tables": long_list('"public"."t{}"', 99_999),
        "filter_columns": long_list("*.t*.c{}_*", 100_000),
        "add_msg_prefixes": long_list("p{}", 100_000),
        "filter_msg_prefixes": long_list("p{}", 99_999),
        "filter_origins": long_list("{}", 100_000),
        "actions": long_list(" insert", 100_000).strip(),
    }

    def words_in(messages):
        return [word for word in ("kept", "heard", "hidden") if word in "".join(messages)]

    assert words_in(slot.messages(**lists)) == ["kept", "heard"]
    # Origin ids end at 65,535, and only one entry matches a column. A mistake that is repeated is
    # not reported each time.
    *named, count = db.session.connection.notices
    assert sum('"filter-origins"' in warning for warning in named) == 100
    assert sum('"filter-columns"' in warning for warning in named) == 100
    assert '99999 entries of parameter "filter-columns" may leave a column in' in count

    setting = " ".join(f"{name}='{value}'" for name, value in plugin_options(lists).items())
    db.run("SELECT FROM set_config('wal2json.options', %s, false)", f"format-version=3 {setting}")
    assert words_in(slot.messages()) == ["kept", "heard"]


def test_long_lists_are_refused_past_a_million_entries(db):
    slot = db.create_slot()
    assert slot.messages(filter_origins=long_list("1", 1_000_000)) == []
    error = error_of(slot.messages, filter_origins=long_list("1", 1_000_001))
    assert error.sqlstate == "54000"
    assert error.message_primary == 'parameter "filter-origins" has more than 1000000 entries'
