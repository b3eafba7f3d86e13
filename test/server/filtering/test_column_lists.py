"""The options add-columns and hash-columns."""

import pytest

from support.database import Database
from support.hash_key import KEY, hashed, set_hash_key
from support.session import error_of
from support.snapshots import take_snapshot, words
from support.stream import Stream
from support.wait import wait_until

USERS = "CREATE TABLE users (id int PRIMARY KEY, name text, email text DEFAULT 'none')"


def new_rows(slot, version=3, **options):
    rows = []
    for record in slot.peek(format_version=version, **options):
        rows += [
            dict(zip(change["columnnames"], change["columnvalues"], strict=True))
            for change in record.get("change", [])
            if "columnnames" in change
        ]
        if record.get("action") in ("I", "U"):
            rows.append(record.get("new") or {c["name"]: c["value"] for c in record["columns"]})
    return rows


def warnings_of(db):
    notices = db.session.connection.notices
    return [notices.popleft() for _ in range(len(notices))]


def test_only_listed_columns_are_sent_and_other_tables_are_untouched(db, version):
    db.run(f"{USERS}; CREATE TABLE other (a int, b int)")
    slot = db.create_slot()
    db.run("ALTER TABLE users ADD later int; INSERT INTO users VALUES (1, 'Ann', 'a@b', 5)")
    db.run("INSERT INTO other VALUES (1, 2)")
    listed = {"add_columns": 'public.users.id, *."users".na*'}
    assert new_rows(slot, version, **listed) == [{"id": 1, "name": "Ann"}, {"a": 1, "b": 2}]
    assert new_rows(slot, version, **listed, filter_columns="*.*.name")[0] == {"id": 1}
    assert not warnings_of(db)


def test_an_allow_list_of_a_root_covers_its_partitions_and_can_break_a_key(db):
    db.run("""CREATE TABLE p (id int PRIMARY KEY, v int, secret int) PARTITION BY RANGE (id);
              CREATE TABLE p1 PARTITION OF p DEFAULT""")
    slot = db.create_slot()
    db.run("INSERT INTO p VALUES (1, 2, 3); DELETE FROM p")
    records = slot.peek(format_version=3, add_columns="public.p.v")
    assert [record["action"] for record in records] == ["B", "R", "I", "R", "stale", "D", "C"]
    _, described, inserted, _, _, deleted, _ = records
    assert (described["identity"], described["partial"]) == ("nothing", True)
    assert inserted["new"] == {"v": 2}
    assert "key" not in deleted


@pytest.mark.parametrize("option", ["add-columns", "hash-columns"])
def test_a_mistaken_entry_is_an_error_or_a_warning(db, option):
    db.run(f"{USERS}; CREATE EXTENSION wal2json")
    set_hash_key(db)
    slot = db.create_slot()
    assert error_of(slot.rows, [(option, "users.id")]).sqlstate == "42602"
    slot.rows([(option, "public.users.emial, public.users.id")])
    (typo,) = warnings_of(db)
    assert f'"public.users.emial" of parameter "{option}" matches no column' in typo
    check = "SELECT severity, hint FROM wal2json_check(VARIADIC %s) WHERE subject ~ 'emial'"
    found = db.run(check, words([(option, "public.users.emial")]))
    assert found == [("error", "The nearest name is public.users.email.")]


def test_the_list_of_tables_knows_them(db):
    db.run(f"{USERS}; CREATE EXTENSION wal2json")
    options = words(add_columns="*.users.id, *.users.email", hash_columns="*.*.id")
    listed = db.run("SELECT key, columns FROM wal2json_tables(VARIADIC %s)", options)
    assert listed == [(["id"], ["id", "email"])]


RFC_4231 = [
    (b"\x0b" * 20, b"Hi There", "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"),
    (
        b"Jefe",
        b"what do ya want for nothing?",
        "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
    ),
    (
        b"\xaa" * 20,
        b"\xdd" * 50,
        "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe",
    ),
    (
        bytes(range(1, 26)),
        b"\xcd" * 50,
        "82558a389a443c0ea4cc819899f2083a85f0faa3e578f8077a2e3ff46729665b",
    ),
    (
        b"\xaa" * 131,
        b"Test Using Larger Than Block-Size Key - Hash Key First",
        "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54",
    ),
]


def test_hashes_are_those_of_rfc_4231(new_db):
    db = new_db("ENCODING SQL_ASCII")
    db.run("CREATE TABLE t (v text)")
    slot = db.create_slot()
    for key, data, expected in RFC_4231:
        set_hash_key(db, key)
        db.run("INSERT INTO t VALUES (convert_from(%s, 'SQL_ASCII'))", data)
        assert new_rows(slot, hash_columns="*.*.v")[-1] == {"v": expected}


TEXTS = {
    "12::int8": "12",
    "true": "t",
    "'Zoë'::varchar(9)": "Zoë",
    "''::text": "",
    "timestamptz '2026-01-02 03:04:05+02'": "2026-01-02 01:04:05+00",
    "date '2026-01-02'": "2026-01-02",
    "interval '90 minutes'": "PT1H30M",
    "0.1::float8 + 0.2": "0.30000000000000004",
    "'\\x01'::bytea": "\\x01",
    '\'{"b":1, "a":[]}\'::jsonb': '{"a": [], "b": 1}',
    "ARRAY['a b', NULL]": '{"a b",NULL}',
    "repeat('long', 99999)": "long" * 99999,
}


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1"])
def test_a_hash_depends_on_no_format_setting_or_encoding(new_db, encoding):
    db = new_db(f"ENCODING {encoding}")
    set_hash_key(db, KEY + b"\r\n")
    db.run("CREATE EXTENSION wal2json")
    slot = db.create_slot()
    columns = ", ".join(f"{sql} AS c{place}" for place, sql in enumerate(TEXTS))
    db.run(f"CREATE TABLE t AS SELECT {columns}, NULL::int AS nothing")
    db.run("""SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; SET extra_float_digits = -3;
              SET bytea_output = escape; SET IntervalStyle = sql_standard""")
    expected = {f"c{place}": hashed(text) for place, text in enumerate(TEXTS.values())}
    expected["nothing"] = None
    for version in (1, 2, 3):
        assert new_rows(slot, version, hash_columns="*.t.*") == [expected]
    assert take_snapshot(db, "t", hash_columns="*.t.*").rows == [expected]


def test_text_with_no_form_in_utf8_is_hashed_as_it_is(new_db):
    db = new_db("ENCODING WIN1252")
    set_hash_key(db)
    slot = db.create_slot()
    db.run("CREATE TABLE t AS SELECT chr(129) AS v")
    (row,) = new_rows(slot, hash_columns="*.t.v")
    assert len(row["v"]) == 64


def test_a_hashed_column_is_text_with_no_default_and_still_a_key(db):
    set_hash_key(db)
    db.run("CREATE TABLE t (id int PRIMARY KEY DEFAULT 7); INSERT INTO t VALUES (1)")
    slot = db.create_slot()
    db.run("ALTER TABLE t ADD tags int[] DEFAULT '{5}'; DELETE FROM t")
    options = {"format_version": 3, "hash_columns": "*.t.*", "include_schema_changes": True}
    _, described, deleted, _ = slot.peek(**options)
    key, tags = described["columns"]
    assert (key["type"], key["typeoid"], key["default"]) == ("text", 25, None)
    assert (tags["missing"], "typeinfo" in tags) == (hashed("{5}"), False)
    assert (described["key"], deleted["key"]) == (["id"], {"id": hashed("1")})
    set_hash_key(db, b"another")
    assert slot.peek(**options)[1]["columns"][0]["hashed"] not in (key["hashed"], None)


def test_the_first_hashed_column_of_a_run_has_the_fingerprint_too(db):
    set_hash_key(db)
    db.run("CREATE EXTENSION wal2json; CREATE TABLE t (a int, b int)")
    slot, options = db.create_slot(), {"format_version": 3, "hash_columns": "*.t.*"}
    db.run("INSERT INTO t VALUES (1, 2)")
    for described in (slot.peek(**options)[1], take_snapshot(db, "t", **options).body[0]):
        assert [column.get("hashed") for column in described["columns"]] == [hashed("\0")[:16]] * 2


def test_a_hashed_column_is_not_generated(db):
    set_hash_key(db)
    slot = db.create_slot()
    db.run("""CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY,
                              b int GENERATED ALWAYS AS (a) STORED)""")
    db.run("INSERT INTO t DEFAULT VALUES")
    described = slot.peek(format_version=3, hash_columns="*.t.*")[1]
    assert [column["generated"] for column in described["columns"]] == [None, None]


def test_the_hint_about_the_key_works_in_a_new_session_and_for_a_walsender(new_cluster):
    db = Database(new_cluster())
    slot, options = db.create_slot(), {"format_version": 3, "hash_columns": "*.t.v"}
    db.run("CREATE TABLE t AS SELECT 1 AS v")
    hint = error_of(slot.messages, **options).message_hint
    file = db.cluster.folder / "key"
    file.write_bytes(KEY)
    file.chmod(0o644)
    admin = db.connect()
    for statement in hint.split(": ")[1].replace("/path/to/it", str(file)).split("; "):
        admin.run(statement)
    wait_until("the reload", lambda: db.value("SHOW wal2json.hash_key_file"))
    with Stream(slot, **options) as stream:
        assert stream.records()[2]["new"] == {"v": hashed("1")}


def test_hashing_needs_a_key_that_only_a_superuser_can_name(db):
    role = f"{db.name}_user"
    db.run(f"{USERS}; CREATE EXTENSION wal2json; CREATE ROLE {role}")
    db.run(f"GRANT SELECT ON users TO {role}")
    slot, options = db.create_slot(), {"hash_columns": "*.*.email"}
    assert "it is not set" in error_of(slot.messages, **options).message_primary
    check = "SELECT severity, subject FROM wal2json_check(VARIADIC %s)"
    assert db.run(check, words(**options)) == [("error", "wal2json.hash_key_file")]
    set_hash_key(db, b"\n")
    assert "empty" in error_of(slot.messages, **options).message_primary
    set_hash_key(db)
    with db.connect() as user:
        user.run(f"SET ROLE {role}; SET wal2json.hash_key_file = '/etc/passwd'")  # not yet loaded
        assert error_of(take_snapshot, user, "users", **options).sqlstate == "42501"
        assert user.value("SHOW wal2json.hash_key_file") != "/etc/passwd"
        assert error_of(user.run, "SET wal2json.hash_key_file = ''").sqlstate == "42501"
        db.run(f"ALTER ROLE {role} REPLICATION")
        assert take_snapshot(user, "users", **options).rows == []
    db.run(f"DROP OWNED BY {role}; DROP ROLE {role}")
