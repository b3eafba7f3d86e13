"""Each thing that a plan is made from is watched: when it changes, the next row shows that."""

import pytest

from support.stream import Stream

WORD_TYPE = """
    CREATE TYPE word;
    CREATE FUNCTION word_in(cstring) RETURNS word LANGUAGE internal STRICT AS 'int4in';
    CREATE FUNCTION word_out(word) RETURNS cstring LANGUAGE internal STRICT AS 'int4out';
    CREATE FUNCTION size_in(cstring[]) RETURNS int LANGUAGE internal STRICT AS 'bittypmodin';
    CREATE FUNCTION size_out(int) RETURNS cstring LANGUAGE internal STRICT AS 'bittypmodout';
    CREATE TYPE word (INPUT = word_in, OUTPUT = word_out, LIKE = int4,
                      TYPMOD_IN = size_in, TYPMOD_OUT = size_out)"""


def around(db, change, insert, **options):
    """The records of one run that reads the insert, then the change, then the insert again."""
    slot = db.create_slot()
    for statement in [insert, change, insert]:
        db.run(statement)
    records = slot.peek(**options)
    with Stream(slot, **options) as stream:
        assert stream.records() == records
    return records


def field(records, name):
    """That field of the first column, in each record that has columns."""
    return [each["columns"][0].get(name) for each in records if "columns" in each]


@pytest.mark.parametrize(
    ("column", "value", "before", "after"),
    [
        ("word", "'-1'", "-1", "4294967295"),
        ("word[]", "'{-1}'", "{-1}", "{4294967295}"),
        ("pair", "'(-1,2)'", "(-1,2)", "(4294967295,2)"),
    ],
)
def test_a_replaced_output_function(db, column, value, before, after):
    db.run(f"{WORD_TYPE}; CREATE TYPE pair AS (a word, b int); CREATE TABLE t (v {column})")
    replace = """CREATE OR REPLACE FUNCTION word_out(word) RETURNS cstring
                 LANGUAGE internal STRICT AS 'oidout'"""
    records = around(db, replace, f"INSERT INTO t VALUES ({value})", format_version=2)
    assert field(records, "value") == [before, after]


def test_a_replaced_function_for_a_types_modifier(db):
    db.run(f"{WORD_TYPE}; CREATE TABLE t (v word(9))")
    replace = """CREATE OR REPLACE FUNCTION size_out(int) RETURNS cstring
                 LANGUAGE internal STRICT AS 'varchartypmodout'"""
    records = around(db, replace, "INSERT INTO t VALUES (NULL)", format_version=2)
    assert field(records, "type") == ["word(9)", "word(5)"]


@pytest.mark.parametrize(
    ("kind", "value", "rename", "after"),
    [
        ("regclass", "public.old", "ALTER TABLE old RENAME TO new", "public.new"),
        ("regtype", "public.old", "ALTER TABLE old RENAME TO new", "public.new"),
        ("regnamespace", "old", "ALTER SCHEMA old RENAME TO new", "new"),
        ("regproc", "public.old", "ALTER FUNCTION old RENAME TO new", "public.new"),
    ],
)
def test_a_name_inside_a_missing_value(db, kind, value, rename, after):
    db.run(f"""
        CREATE TABLE old (); CREATE SCHEMA old;
        CREATE FUNCTION old() RETURNS int LANGUAGE sql AS 'SELECT 1';
        CREATE TABLE t ();
        ALTER TABLE t ADD v {kind} DEFAULT '{value}';
        ALTER TABLE t ALTER v DROP DEFAULT""")
    records = around(db, rename, "INSERT INTO t DEFAULT VALUES", format_version=3)
    of_t = [each for each in records if each.get("table") == "t"]
    assert field(of_t, "missing") == [value, after]


@pytest.mark.since(15)
def test_a_new_owner_of_the_database_changes_the_search_path(db):
    reader = f"reader_of_{db.name}"
    db.run(f"""
        CREATE ROLE {reader} REPLICATION;
        REVOKE ALL ON SCHEMA public FROM PUBLIC;
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE t (v mood)""")
    slot = db.create_slot()
    for statement in ["", f"ALTER DATABASE {db.name} OWNER TO {reader}"]:
        db.run(f"{statement}; INSERT INTO t VALUES ('ok')")
    db.run(f"SET ROLE {reader}")
    assert field(slot.peek(format_version=2), "type") == ["public.mood", "mood"]


def test_a_role_that_is_renamed_from_another_database(db):
    role = f"role_of_{db.name}"
    db.run(f"CREATE ROLE {role}; CREATE TABLE t (v regrole)")
    slot = db.create_slot()
    insert = f"INSERT INTO t VALUES ({db.value('SELECT %s::regrole::oid', role)})"
    writer = db.connect()
    writer.run(f"BEGIN; {insert}")
    with db.cluster.connect() as elsewhere:
        elsewhere.run(f"ALTER ROLE {role} RENAME TO {role}_2")
    db.run(insert)
    writer.run(f"{insert}; COMMIT")
    assert field(slot.peek(format_version=2), "value") == [f"{role}_2", role, f"{role}_2"]


def test_ddl_that_an_earlier_run_acknowledged(db):
    db.run("CREATE SCHEMA a; CREATE TABLE a.t (id int)")
    slot = db.create_slot()
    writer = db.connect()
    writer.run("BEGIN; INSERT INTO a.t VALUES (1)")
    db.run("ALTER SCHEMA a RENAME TO b")
    slot.get(format_version=2)
    db.run("INSERT INTO b.t VALUES (2)")
    writer.run("INSERT INTO b.t VALUES (3); COMMIT")
    assert [each["schema"] for each in slot.get(format_version=2) if "schema" in each] == list(
        "bab"
    )


@pytest.mark.since(14)  # 13 itself reloads them, with any plugin
@pytest.mark.not_under("assertions", "discarding every cache reloads them in the server")
def test_the_calling_query_may_hold_relations_that_are_newer_than_the_changes(db):
    db.run("CREATE TABLE t (id int)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1)")
    db.run("CREATE TABLE log (data text PRIMARY KEY); INSERT INTO log VALUES ('first')")
    db.run("SET enable_seqscan = off")
    count = """SELECT (SELECT count(*) FROM pg_logical_slot_peek_changes(
                   %s, NULL, NULL, 'add-tables', 'public.t', 'include-empty-transaction', 'off')
                   WHERE data <> log.data) FROM log WHERE data = 'first'"""
    assert db.value(count, slot.name) == 1


@pytest.mark.since(18)
def test_a_column_is_optional_until_its_constraint_is_valid(db):
    db.run("""
        CREATE TABLE t (v int, id int PRIMARY KEY GENERATED ALWAYS AS IDENTITY);
        ALTER TABLE t ADD CONSTRAINT later NOT NULL v NOT VALID""")
    validate = "ALTER TABLE t VALIDATE CONSTRAINT later"
    assert field(
        around(db, validate, "INSERT INTO t VALUES (1)", format_version=3), "optional"
    ) == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("entry", "warns"),
    [
        ("*.*.pw", False),
        ("public.peo*.p*", False),
        ("public.people.p*", False),
        ("*.*.password", True),
        ("public.people.x*", True),
        ("*.*.relname", True),
        ("public.users.pw", True),
        ("*.users.pw", True),
        ("public.scratch.pw", True),
    ],
)
def test_a_column_entry_warns_unless_a_decoded_table_matches(db, entry, warns):
    db.run("""
        CREATE TABLE people (pw text);
        CREATE VIEW users AS TABLE people;
        CREATE UNLOGGED TABLE scratch (pw text)""")
    slot = db.create_slot()
    session = db.connect()
    peek = "SELECT pg_logical_slot_peek_changes(%s, NULL, NULL, 'filter-columns', %s)"
    session.run(peek, slot.name, entry)
    assert any("matches no column" in each for each in session.connection.notices) == warns


@pytest.mark.parametrize(
    ("column", "name", "before", "after"),
    [
        ("old.mood", "type", "old.mood", "new.mood"),
        ("int DEFAULT old.one()", "default", "old.one()", "new.one()"),
        ("int DEFAULT nextval('old.s')", "default", "nextval('old.s'::regclass)", None),
        ("regnamespace DEFAULT 'old'", "default", "'old'::regnamespace", None),
    ],
)
def test_the_schema_of_something_that_a_column_names(db, column, name, before, after):
    db.run(f"""
        CREATE SCHEMA old; CREATE TYPE old.mood AS ENUM ('ok'); CREATE SEQUENCE old.s;
        CREATE FUNCTION old.one() RETURNS int LANGUAGE sql AS 'SELECT 1';
        CREATE TABLE first (v {column}); CREATE TABLE second (LIKE first INCLUDING ALL)""")
    inserts = "INSERT INTO first DEFAULT VALUES; INSERT INTO second DEFAULT VALUES"
    records = around(db, "ALTER SCHEMA old RENAME TO new", inserts, format_version=3)
    assert field(records, name) == 2 * [before] + 2 * [after or before.replace("old", "new")]


def test_a_role_inside_a_default(db):
    role = f"grantee_in_{db.name}"
    db.run(f"CREATE ROLE {role}; CREATE TABLE t (v aclitem DEFAULT '{role}=r/postgres')")
    rename = f"ALTER ROLE {role} RENAME TO {role}_2"
    records = around(db, rename, "INSERT INTO t VALUES (NULL)", format_version=3)
    assert field(records, "default") == [f"'{role}{n}=r/postgres'::aclitem" for n in ("", "_2")]


def test_an_older_table_that_joins_a_tree_gives_the_missing_values(db):
    db.run("""
        CREATE TABLE elder (id int); ALTER TABLE elder ADD v int DEFAULT 7;
        CREATE TABLE root (v int, id int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF root FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF root FOR VALUES FROM (10) TO (20) PARTITION BY LIST (id)""")
    attach = "ALTER TABLE high ATTACH PARTITION elder DEFAULT"
    insert = "INSERT INTO root VALUES (1, 1)"
    records = around(db, attach, insert, format_version=3, partition_root=True)
    assert field(records, "missing") == [None, 7]


@pytest.mark.parametrize(
    ("change", "after"),
    [
        ("ALTER TYPE pg_catalog.uuid RENAME TO guid", "guid"),
        ("CREATE TYPE public.uuid AS ()", "pg_catalog.uuid"),
    ],
)
def test_the_name_of_a_built_in_type_which_all_plans_share(db, change, after):
    db.run(f"ALTER DATABASE {db.name} SET search_path = public, pg_catalog")
    db.reconnect()
    db.run("CREATE TABLE first (v uuid); CREATE TABLE second (v uuid)")
    inserts = "INSERT INTO first VALUES (NULL); INSERT INTO second VALUES (NULL)"
    records = around(db, change, inserts, format_version=2)
    assert field(records, "type") == ["uuid", "uuid", after, after]
