"""The command's own publications follow the options, keep data in, and break no application."""

import pytest

from support.cluster import server_major
from support.command import wal2json
from support.hash_key import KEY, hashed
from support.pipe import PERMANENT, TREE

USERS = """CREATE TABLE users (id int PRIMARY KEY, note text, ssn text DEFAULT 'secret 0');
    INSERT INTO users VALUES (1, 'a', 'secret 1')"""
WITHHELD = "-ofilter-columns=public.users.ssn"

SHAPES = {
    "no key": ("(id int, ssn text)", "", "inserts"),
    "a deferrable key": ("(id int PRIMARY KEY DEFERRABLE, ssn text)", "", "inserts"),
    "nothing": ("(id int PRIMARY KEY, ssn text)", "NOTHING", "inserts"),
    "full": ("(id int, ssn text)", "FULL", "changes"),
    "a withheld key": ("(id int, ssn text PRIMARY KEY)", "", "changes"),
    "a generated key": (
        "(id int, ssn text, k int GENERATED ALWAYS AS (id + 1) STORED PRIMARY KEY)",
        "",
        "changes",
    ),
}
if server_major() >= 18:
    SHAPES["a virtual column"] = (
        "(id int, ssn text, v int GENERATED ALWAYS AS (id))",
        "FULL",
        "inserts",
    )


def everything_in(folder):
    return "".join(file.read_text(errors="replace") for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("is_later", [False, True], ids=["first", "later"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_application_can_go_on_writing(managed, shape, is_later):
    columns, identity, publication = SHAPES[shape]
    option = "-ofilter-columns=*.*.ssn"
    if is_later:
        managed.run(option)
    managed.app(f"CREATE TABLE u {columns}; ALTER TABLE u REPLICA IDENTITY {identity or 'DEFAULT'}")
    writes = "INSERT INTO u VALUES (1, 'secret'); UPDATE u SET id = 2; DELETE FROM u"
    managed.app(writes)
    managed.run(option)
    assert managed.published() == {"t": "changes", "u": publication}
    managed.app(writes)
    managed.run(option)
    assert "secret" not in everything_in(managed.path)
    assert ("followed for inserts" in managed.check(option)) == (publication == "inserts")


def test_tables_that_come_while_others_join_are_all_published(db, managed):
    """Each table that joins brings the next one, for more rounds than one look has."""
    with managed.start() as run:
        run.wait_until_streaming()
        db.run("""CREATE FUNCTION next_table() RETURNS event_trigger LANGUAGE plpgsql AS $$
            DECLARE n int := (SELECT count(*) FROM pg_tables WHERE schemaname = 'public');
            BEGIN IF n < 8 THEN EXECUTE format('CREATE TABLE public.u%s ()', n); END IF; END $$;
            CREATE EVENT TRIGGER next_table ON ddl_command_end
              WHEN TAG IN ('ALTER PUBLICATION') EXECUTE FUNCTION next_table()""")
        managed.app("CREATE TABLE u ()")
        run.wait_until("all to join", lambda: len(managed.published()) == 8)


def test_a_table_moves_with_its_identity(managed):
    with managed.start("--snapshot") as run:
        run.wait_until_streaming()
        for change, publication in (
            ("DROP CONSTRAINT t_pkey", "inserts"),
            ("ADD PRIMARY KEY (id)", "changes"),
        ):
            managed.app(f"ALTER TABLE t {change}")
            run.wait_until("the move", lambda to=publication: managed.published() == {"t": to})
            managed.app("UPDATE t SET id = id + 1")
    managed.run("--snapshot")
    managed.assert_equal()


def test_a_table_without_identity_is_copied_when_the_statistics_show_a_change(managed):
    managed.app("CREATE TABLE log AS SELECT 1 AS id")
    with managed.start("--snapshot") as run:
        run.wait_until_streaming()
        with managed.connect() as session:
            session.run("INSERT INTO log VALUES (2); UPDATE log SET id = id + 10")
        run.wait_for_message("copied log: 2 rows")
        assert run.stop() == 0
    managed.assert_equal()


def test_until_does_not_wait_for_the_statistics(managed):
    managed.app("CREATE TABLE log AS SELECT 1 AS id")
    managed.run("--snapshot")
    managed.app("SELECT 1")  # after which the session puts off its next report
    managed.app("DELETE FROM log")
    assert managed.copies() == ["log"]
    managed.assert_equal()


def test_the_publication_follows_the_options_and_the_tables(managed):
    managed.app("CREATE TABLE u (LIKE t INCLUDING ALL); CREATE TABLE heir () INHERITS (u)")
    assert managed.copies("-oadd-tables=public.u*") == ["u"]
    assert managed.published() == {"u": "changes"}
    managed.app("ALTER TABLE t RENAME TO u2; ALTER TABLE u RENAME TO x")
    assert managed.copies("-oadd-tables=public.u*") == ["u2"]
    assert managed.published() == {"u2": "changes"}
    assert managed.copies("-oadd-tables=public.x") == ["x"]
    assert managed.published() == {"x": "changes"}
    managed.assert_equal(add_tables="public.x")


def test_a_table_joins_only_after_its_writers(managed):
    managed.run("--snapshot")
    managed.app("CREATE TABLE u (id int PRIMARY KEY)")
    writer = managed.connect()
    writer.run("BEGIN; INSERT INTO u VALUES (1)")
    with managed.start("--snapshot", "--until=now") as run:
        run.wait_for_message("streaming slot")
        managed.app("SET lock_timeout = '10s'; INSERT INTO u VALUES (2)")
        assert "u" not in managed.published()
        writer.run("INSERT INTO u VALUES (3); COMMIT")
        assert run.wait() == 0
    managed.assert_equal()


@pytest.mark.since(15)
def test_a_table_stays_published_while_its_list_cannot_be_widened(managed):
    managed.app(USERS)
    managed.run("--snapshot", WITHHELD)
    managed.app("ALTER TABLE users ADD more int")
    writer = managed.connect()
    writer.run("BEGIN; INSERT INTO users VALUES (2, 'b', 'secret', 7)")
    assert "1 table set aside" in managed.run("--snapshot", WITHHELD, status=PERMANENT)
    assert managed.published()["users"] == "changes"
    writer.run("COMMIT")
    managed.run("--snapshot", WITHHELD)
    managed.assert_equal(filter_columns="public.users.ssn")


@pytest.mark.parametrize("option", ["filter-columns", "hash-columns"])
def test_the_state_has_no_label_of_a_concealed_column(managed, tmp_path, option):
    (tmp_path / "key").write_bytes(KEY)
    flags = f"-o{option}=public.t.kind", "--hash-key-file", tmp_path / "key"
    managed.app("CREATE TYPE kind AS ENUM ('secret'); ALTER TABLE t ADD kind kind")
    managed.copies(*flags)
    managed.app("UPDATE t SET kind = 'secret'")
    assert managed.copies(*flags) == []
    managed.app("ALTER TYPE kind RENAME VALUE 'secret' TO 'secret too'")
    assert managed.copies(*flags) == ["t"] * (option == "hash-columns")
    assert "secret" not in everything_in(managed.path)


@pytest.mark.since(15)
def test_a_withheld_column_stays_on_the_server(db, managed):
    managed.app(USERS)
    managed.run("--snapshot", WITHHELD)
    managed.app("UPDATE users SET note = 'visible'; ALTER TABLE users ADD more int DEFAULT 7")
    managed.app("INSERT INTO users VALUES (2, 'b', 'secret 2', 8)")
    managed.slot.wait_until("NOT active")
    sent = db.value(
        """SELECT string_agg(encode(data, 'escape'), '') FROM pg_logical_slot_peek_binary_changes(
             %s, NULL, NULL, 'proto_version', '1', 'publication_names', %s)""",
        *(managed.name, f"wal2json_changes_{managed.name}"),
    )
    assert "visible" in sent
    assert "secret" not in sent
    managed.run("--snapshot", WITHHELD)
    assert "secret" not in everything_in(managed.path)
    managed.assert_equal(filter_columns="public.users.ssn")


@pytest.mark.parametrize(
    "steps",
    [
        ["RENAME ssn TO x"],
        ["RENAME ssn TO x", "RENAME x TO y"],
        ["RENAME ssn TO x", "RENAME note TO ssn", "RENAME x TO note"],
        ["DROP note", "RENAME ssn TO note", "ADD ssn text"],
        ["RENAME TO people", "RENAME ssn TO x", "DROP x"],
    ],
    ids=str,
)
@pytest.mark.parametrize("is_dropped", [False, True], ids=["kept", "dropped"])
def test_a_withheld_column_stays_so_through_unseen_renames(db, managed, steps, is_dropped):
    managed.app(f"{USERS}; ALTER TABLE users REPLICA IDENTITY FULL")  # so that it has no list
    managed.run("--snapshot", WITHHELD)
    oid = db.value("SELECT 'users'::regclass::oid")

    def name():
        return db.value("SELECT %s::regclass::text", oid)

    for step in steps:
        managed.app(f"ALTER TABLE {name()} {step}; ")
        managed.app(f"UPDATE {name()} SET id = id + 1")
    if is_dropped:
        managed.app(f"DROP TABLE {name()}")
    managed.run("--snapshot", WITHHELD)
    assert "secret" not in everything_in(managed.path)


def test_a_table_that_is_attached_unseen_is_withheld_as_its_parent(managed):
    managed.app("""CREATE TABLE users (id int PRIMARY KEY, ssn text) PARTITION BY LIST (id);
        CREATE TABLE part (LIKE users INCLUDING ALL)""")
    managed.run("--snapshot", WITHHELD)
    managed.app("ALTER TABLE users ATTACH PARTITION part FOR VALUES IN (1)")
    managed.app("INSERT INTO users VALUES (1, 'secret')")
    managed.run("--snapshot", WITHHELD)
    assert "secret" not in everything_in(managed.path)
    managed.assert_equal(filter_columns="public.users.ssn")


def test_standard_output_remembers_what_was_withheld(managed):
    managed.app(USERS)
    flags = "--to=-", "--until=now", "--snapshot", "-ofilter-columns=*.*.ssn"
    wal2json(*managed.arguments(*flags))
    managed.app("ALTER TABLE users RENAME ssn TO x; INSERT INTO users VALUES (2, 'b', 'secret')")
    output = wal2json(*managed.arguments(*flags)).stdout
    assert '"note":"b"' in output
    assert "secret" not in output


def test_a_new_hashing_key_has_the_table_copied(managed, tmp_path):
    managed.app(USERS)
    flags = "-ohash-columns=public.users.ssn", "--hash-key-file", tmp_path / "key"
    for key, copied in (KEY, ["t", "users"]), (KEY + b"\r\n", []), (b"another", ["users"]):
        (tmp_path / "key").write_bytes(key)
        assert managed.copies(*flags) == copied
        assert hashed("secret 1", key.strip()) in managed.text()
    assert "secret" not in everything_in(managed.path)


@pytest.mark.since(15)
def test_a_published_schema_lifts_a_row_filter(db, managed):
    managed.app("CREATE SCHEMA whole; CREATE PUBLICATION even FOR TABLE t WHERE (id % 2 = 0)")
    for change in (
        "INSERT INTO t VALUES (2)",
        "ALTER PUBLICATION even ADD TABLES IN SCHEMA public",
        "ALTER PUBLICATION even SET TABLE t WHERE (id % 2 = 0), TABLES IN SCHEMA whole",
        """ALTER TABLE t SET SCHEMA whole; INSERT INTO whole.t VALUES (3);
           ALTER TABLE whole.t SET SCHEMA public""",
    ):
        db.run(change)
        managed.run("--snapshot", "-opublication-names=even")
        managed.assert_equal(publication_names="even")


LIFTS = {
    "even": "ALTER PUBLICATION even {} TABLES IN SCHEMA public",
    "even,other": "ALTER PUBLICATION other {} TABLE t",
}


@pytest.mark.since(15)
@pytest.mark.parametrize("is_running", [False, True], ids=["stopped", "running"])
@pytest.mark.parametrize("names", LIFTS)
def test_a_row_filter_is_lifted_and_put_back(db, managed, names, is_running):
    managed.app("CREATE PUBLICATION even FOR TABLE t WHERE (id % 2 = 0); CREATE PUBLICATION other")
    flags = "--snapshot", f"-opublication-names={names}"
    managed.run(*flags)

    def lift():
        add, drop = map(LIFTS[names].format, ("ADD", "DROP"))
        db.run(f"{add}; INSERT INTO t VALUES (2), (3); {drop}; SELECT pg_stat_force_next_flush()")

    if is_running:
        with managed.start(*flags) as run:
            run.wait_for_message("streaming slot")
            lift()
            run.wait_for_message("copied t:")
            run.stop()
    else:
        lift()
        managed.run(*flags)
    managed.assert_equal(publication_names=names)


ATTACH = "ALTER TABLE root ATTACH PARTITION t DEFAULT"
EVEN_ROOT = "ALTER PUBLICATION p ADD TABLE root WHERE (id % 2 = 0)"


@pytest.mark.since(15)
@pytest.mark.parametrize(
    ("before", "do", "undo"),
    [
        (EVEN_ROOT, ATTACH, "ALTER TABLE root DETACH PARTITION t"),
        (ATTACH, EVEN_ROOT, "ALTER PUBLICATION p DROP TABLE root"),
    ],
    ids=["attached", "published"],
)
def test_the_row_filter_of_a_root_applies_for_a_while(managed, before, do, undo):
    managed.app(f"""CREATE TABLE root (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);
        CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root); {before}""")
    managed.run("--snapshot", "-opublication-names=p")
    managed.app(f"{do}; INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 1; {undo}")
    managed.run("--snapshot", "-opublication-names=p")
    managed.assert_equal(publication_names="p")


@pytest.mark.since(15)
def test_a_row_filter_that_nothing_could_have_lifted_costs_no_copy(managed):
    managed.app("CREATE PUBLICATION even FOR TABLE t WHERE (id % 2 = 0)")
    assert managed.copies("-opublication-names=even") == ["t"]
    managed.app("INSERT INTO t VALUES (2), (3)")
    assert managed.copies("-opublication-names=even") == []


def test_a_root_is_copied_without_its_unlogged_partitions(db, managed):
    managed.app(f"{TREE}; ALTER TABLE tree_2 SET UNLOGGED")
    managed.app("CREATE PUBLICATION root FOR TABLE tree WITH (publish_via_partition_root)")
    managed.run("--snapshot", "-opublication-names=root")
    assert managed.ids() == [1]


@pytest.mark.since(15)
def test_a_partition_gets_a_row_filter_beside_its_published_root(db, managed):
    managed.app(f"{TREE}; CREATE PUBLICATION p FOR TABLE tree")
    managed.run("--snapshot", "-opublication-names=p")
    managed.app("ALTER PUBLICATION p ADD TABLE tree_1 WHERE (id > 1)")
    managed.run("--snapshot", "-opublication-names=p")
    managed.assert_equal(publication_names="p")
