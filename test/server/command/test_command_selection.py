"""The destination holds what the options select, however they or the tables have changed."""

import json

import pytest

from support.command import records_in, wal2json
from support.database import Database
from support.hash_key import hashed, set_hash_key
from support.pipe import PERMANENT, TREE, USAGE, Pipe
from support.wait import wait_until

pytestmark = pytest.mark.usefixtures("command")

classic = pytest.mark.parametrize("flag", ["--format=1", "--format=2"])


def gone(pipe):
    return [each["table"] for each in records_in(pipe.path) if each["action"] == "gone"]


def set_defaults(db, text):
    db.run(f"ALTER DATABASE {db.name} SET wal2json.options = %s", text)


def test_a_tree_is_copied_under_each_new_name(db, pipe):
    pipe.copies()
    db.run(TREE)
    pipe.copies()
    assert pipe.copies("-o", "partition-root") == ["tree"]
    assert gone(pipe) == ["tree_1", "tree_2"]
    assert pipe.copies() == ["tree_1", "tree_2"]
    assert gone(pipe) == ["tree_1", "tree_2", "tree"]
    pipe.assert_equal()


def test_a_publication_that_adds_a_partition_copies_its_root(db, pipe):
    db.run(TREE)
    db.run("CREATE PUBLICATION a FOR TABLE t, tree_1; CREATE PUBLICATION b FOR TABLE tree_2")
    pipe.copies("-o", "partition-root", "-o", "publication-names=a")
    assert pipe.copies("-o", "partition-root", "-o", "publication-names=a,b") == ["tree"]
    pipe.assert_equal(partition_root=True, publication_names="a,b")


def test_a_publication_that_adds_an_action_copies_its_tables(db, pipe):
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    db.run("CREATE PUBLICATION a FOR TABLE t, u WITH (publish = insert)")
    db.run("CREATE PUBLICATION b FOR TABLE u")
    pipe.copies("-o", "publication-names=a")
    assert pipe.copies("-o", "publication-names=a,b") == ["u"]
    db.run("DROP PUBLICATION a")
    assert pipe.copies("-o", "publication-names=b") == ["u"]
    assert gone(pipe) == ["t"]


def test_the_servers_defaults_count_like_options(db, pipe):
    db.run("CREATE TABLE u (id bigint PRIMARY KEY, secret text); INSERT INTO u VALUES (2, 'x')")
    pipe.copies()
    set_defaults(db, "filter-columns=public.u.secret")
    assert pipe.copies() == ["u"]
    set_defaults(db, "big-numbers-as-string")
    assert pipe.copies() == ["t", "u"]
    set_defaults(db, "")
    assert pipe.copies("-o", "big-numbers-as-string=YES") == []
    pipe.assert_equal(big_numbers_as_string=True)


def test_options_that_mean_the_same_copy_nothing(pipe):
    pipe.copies("-o", "max-value-size=1MB", "-o", "actions=insert,update,delete,truncate")
    assert pipe.copies("-o", "max-value-size=1024 kB", "-o", "add-tables=public.*") == []


def test_new_hashes_copy_the_tables_that_have_them(db, pipe, version):
    db.run("CREATE TABLE u (id int PRIMARY KEY, mail text); INSERT INTO u VALUES (2, 'a@b')")
    db.run("CREATE TABLE child (PRIMARY KEY (id)) INHERITS (u); CREATE TABLE v (LIKE u)")
    flags = f"--format={version}", "-o", "hash-columns=public.u.mail"
    set_hash_key(db, b"old")
    pipe.copies(*flags)
    assert pipe.copies(*flags) == []
    set_hash_key(db, b"new")
    assert pipe.copies(*flags) == ["child", "u"]
    assert hashed("a@b", b"new") in pipe.text()
    assert pipe.copies(*flags, "-o", "hash-columns=public.v.mail") == ["v"]
    assert pipe.copies(*flags) == ["v"]


def test_a_key_that_changes_while_it_runs_is_noticed(db, pipe):
    db.run("CREATE TYPE mood AS ENUM ('good'); CREATE TABLE u (mood mood)")
    db.run("UPDATE t SET body = 'a@b'")
    set_hash_key(db, b"old")
    with pipe.start("--snapshot", "-o", "hash-columns=public.t.body") as run:
        run.wait_until_streaming()
        set_hash_key(db, b"new")
        db.run("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'")  # whose copy has the new key
        run.wait_for_message("copied t:", count=2)
        assert run.stop() == 0
    assert hashed("a@b", b"new") in pipe.text()


@pytest.mark.parametrize("meanwhile", ["SELECT", "DROP TABLE u", "ALTER TABLE u RENAME TO v"])
@pytest.mark.parametrize("flags", [[], ["--snapshot"]])
def test_a_table_that_is_taken_out_is_gone(db, pipe, meanwhile, flags):
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (2)")
    pipe.copies()
    db.run(meanwhile)
    for _ in range(2):
        pipe.run(*flags, "-o", "add-tables=public.t")
        assert gone(pipe) == ["u"]
    pipe.assert_equal(add_tables="public.t")


def test_a_table_that_the_stream_drops_is_gone_once(db, pipe):
    db.run("CREATE TABLE u (id int PRIMARY KEY)")
    db.run(TREE)
    pipe.copies()
    db.run("INSERT INTO u VALUES (2); DROP TABLE u")
    assert pipe.copies("-o", "batch-size=1kB") == []
    assert gone(pipe) == ["u"]
    pipe.assert_equal()


def test_lists_of_tables_add_up(db, pipe):
    db.run("CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE v (id int PRIMARY KEY)")
    assert pipe.copies("-o", "add-tables=public.t", "-o", "add-tables=public.u") == ["t", "u"]


@classic
def test_formats_1_and_2_lose_nothing(db, pipe, flag):
    db.run("CREATE TABLE keyless (id int); CREATE TABLE whole (id int, none int, large text)")
    db.run("ALTER TABLE whole REPLICA IDENTITY FULL, ALTER large SET STORAGE external")
    db.run("INSERT INTO keyless VALUES (1); INSERT INTO whole VALUES (1, NULL, repeat('x', 9000))")
    pipe.run(flag)
    db.run("UPDATE keyless SET id = 2; UPDATE whole SET id = 2; TRUNCATE t")
    pipe.run(flag)
    assert [change for change in pipe.changes() if change[0] in "UT"] == [
        ("U", "keyless", [2]),
        ("U", "whole", [2, None, "x" * 9000]),
        ("T", "t", None if flag.endswith("1") else []),
    ]
    assert pipe.text().count('"none"') == 2


@classic
def test_formats_1_and_2_follow_the_selection(db, pipe, flag):
    flags = flag, "-o", "add-tables=public.t*"
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (2)")
    pipe.copies(*flags)
    db.run("ALTER TABLE u RENAME TO t2; CREATE TABLE t3 AS SELECT 3 AS id")
    assert pipe.copies(*flags) == ["t2"]
    db.run("CREATE TABLE t4 AS SELECT 4 AS id")
    pipe.run(*flags)
    assert pipe.copies(*flags, "-o", "filter-tables=public.t3") == []
    assert pipe.tables() == {"t": [1], "t2": [2], "t4": [4]}
    db.run("ALTER TABLE t2 ALTER id TYPE bigint USING id * 10")
    assert pipe.copies(*flags, "-o", "filter-columns=public.t.body") == ["t", "t2", "t3"]
    assert pipe.tables() == {"t": [1], "t2": [20], "t3": [3], "t4": [4]}


@classic
def test_formats_1_and_2_do_not_repeat_streamed_rows_in_a_copy(db, pipe, flag):
    pipe.run(flag)
    db.run("INSERT INTO t VALUES (2)")
    pipe.run(flag)
    assert pipe.copies(flag) == ["t"]
    assert pipe.tables() == {"t": [1, 2]}


@classic
def test_names_in_the_databases_encoding_are_kept(new_db, tmp_path, flag):
    pipe = Pipe(db := new_db("ENCODING LATIN1"), tmp_path)
    db.run('CREATE TABLE "caf\xe9""" (id int)')
    pipe.copies(flag)
    pipe.copies(flag, "-o", "add-tables=public.t")
    line = sorted(tmp_path.glob("*.jsonl"))[-1].read_text("latin-1").splitlines()[0]
    message = json.loads(line).get("change", [json.loads(line)])[0]
    assert json.loads(message["content"])["table"] == 'caf\xe9"'


RENAMES = [
    "ALTER TABLE users RENAME secret TO other",
    "ALTER TABLE users RENAME TO people",
    "CREATE SCHEMA elsewhere; ALTER TABLE users SET SCHEMA elsewhere",
]
USERS = "CREATE TABLE users (id int PRIMARY KEY, secret text); INSERT INTO users VALUES (1, 'hush')"


@pytest.mark.parametrize("rename", RENAMES)
@pytest.mark.parametrize(
    "option",
    [
        "filter-columns=public.users.secret",
        "hash-columns=public.users.secret",
        "filter-tables=public.users",
    ],
)
def test_what_is_withheld_stays_so_through_renames(db, pipe, version, option, rename):
    set_hash_key(db)
    db.run(USERS)
    flags = f"--format={version}", "-o", option
    pipe.copies(*flags)
    table = db.value("SELECT 'users'::regclass::oid")
    db.run(rename)
    for number, more in enumerate([[], [], ["-o", "actions=insert"]], 2):
        db.run(f"INSERT INTO {db.value('SELECT %s::regclass', table)} VALUES ({number}, 'hush')")
        pipe.copies(*flags, *more)
    assert "hush" not in pipe.text()
    pipe.copies(f"--format={version}")
    assert pipe.text().count("hush") == 4


def test_a_copy_withholds_what_was_renamed_before_the_stream_got_there(db, pipe):
    flags = "-o", "filter-columns=public.*.secret"
    db.run("ALTER TABLE t ADD secret text")
    pipe.copies(*flags)
    db.run(USERS)
    db.run(RENAMES[0])
    assert pipe.copies(*flags) == ["users"]
    assert "hush" not in pipe.text()


def test_the_state_forgets_a_dropped_tables_names(db, pipe):
    db.run(USERS)
    flags = "-o", "filter-columns=public.users.secret"
    pipe.copies(*flags)
    assert "secret" in " ".join(json.loads(pipe.state.read_text()))
    db.run(f"{RENAMES[0]}; INSERT INTO users VALUES (2, 'hush'); DROP TABLE users")
    pipe.copies(*flags)
    db.run("INSERT INTO t VALUES (2)")
    pipe.copies(*flags)
    assert "hush" not in pipe.text()
    assert "secret" not in " ".join(json.loads(pipe.state.read_text()))


@pytest.mark.parametrize(
    "option",
    [
        'filter-tables="public.t"',
        "filter-tables='public.t'",
        "filter-tables={public.t}",
        "filter-tables=public.t;public.u",
        "filter-tables=public.",
        "filter-tables=shop.public.t",
        "filter-origins=one",
        'filter-msg-prefixes="audit"',
    ],
)
def test_a_malformed_exclusion_is_an_error(db, pipe, option):
    name, value = option.split("=")
    assert name in pipe.run("--snapshot", "-o", option, status=USAGE)
    set_defaults(db, "{}='{}'".format(name, value.replace("'", "''")))
    assert name in pipe.run("--snapshot", status=USAGE)
    assert db.run("SELECT FROM pg_replication_slots WHERE slot_name = 's'") == []


@pytest.mark.parametrize("option", ["filter-tables=public.Users", "filter-columns=*.*.SECRET"])
def test_an_exclusion_in_the_wrong_case_is_an_error(db, pipe, option):
    db.run(USERS)
    said = pipe.run("--snapshot", "-o", option, status=PERMANENT)
    assert "The nearest name is public.users" in said
    assert db.run("SELECT FROM pg_replication_slots WHERE slot_name = 's'") == []


U = "CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (2)"


def ids_in(pipe, version, table):
    if version < 3:
        return pipe.tables().get(table)
    mirror = pipe.assert_equal()
    [copy] = [each for each in mirror.tables.values() if each.description["table"] == table]
    return sorted(row[1] for row in copy.rows.values())


@pytest.mark.parametrize(
    ("old", "widening", "name"),
    [
        ("add-tables=public.t*", "ALTER TABLE u RENAME TO t2", "t2"),
        ("publication-names=a", "ALTER PUBLICATION a ADD TABLE u", "u"),
        ("publication-names=inserts", "ALTER PUBLICATION inserts ADD TABLE u", "u"),
    ],
)
def test_new_options_do_not_hide_what_the_old_ones_had_coming(
    db, pipe, version, old, widening, name
):
    flag = f"--format={version}"
    db.run(f"{U}; CREATE PUBLICATION a FOR TABLE t")
    db.run("CREATE PUBLICATION inserts FOR TABLE t WITH (publish = insert)")
    pipe.copies(flag, "-o", old)
    db.run(f"{widening}; INSERT INTO {name} VALUES (3)")
    pipe.run(flag)
    pipe.copies(flag)
    assert ids_in(pipe, version, name) == [2, 3]


@pytest.mark.since(15)
def test_new_options_do_not_hide_a_dropped_row_filter(db, pipe, version):
    db.run("CREATE PUBLICATION a FOR TABLE t WHERE (id > 10); CREATE PUBLICATION b FOR TABLE t")
    pipe.copies(f"--format={version}", "-opublication-names=a")
    db.run("ALTER PUBLICATION a SET TABLE t")
    assert pipe.copies(f"--format={version}", "-opublication-names=a,b") == ["t"]


@classic
@pytest.mark.parametrize("more", [[], ["-oonly-local"]])
def test_a_copy_does_not_precede_an_earlier_table_of_its_name(db, pipe, flag, more):
    db.run(U)
    pipe.copies(flag)
    db.run("CREATE TABLE next (LIKE u INCLUDING ALL); INSERT INTO next VALUES (7)")
    db.run("ALTER TABLE next ALTER id TYPE bigint USING id + 1")
    db.run("INSERT INTO u VALUES (3)")
    db.run("DROP TABLE u; ALTER TABLE next RENAME TO u")
    pipe.copies(flag, *more)
    db.run("ALTER TABLE t RENAME TO was_t")
    pipe.copies(flag, *more)
    assert pipe.tables() == {"was_t": [1], "u": [8]}


@pytest.mark.parametrize("option", ["filter-tables=public.*_hidden", "hash-columns=public.*.mail"])
def test_a_rename_into_a_list_is_heard_of(db, pipe, option):
    set_hash_key(db)
    db.run("CREATE TABLE u (id int PRIMARY KEY, body text); INSERT INTO u VALUES (1, 'a@b')")
    db.run("CREATE TABLE v_hidden (mail text)")
    pipe.copies("-o", option)
    db.run("ALTER TABLE u RENAME body TO mail; ALTER TABLE u RENAME TO u_hidden")
    pipe.copies("-o", option)
    pipe.assert_equal(**dict([option.replace("-", "_", 1).split("=")]))


def test_new_options_do_not_hide_that_a_tree_has_joined_a_withheld_one(db, pipe):
    flags = "-opartition-root", "-ofilter-tables=public.hidden"
    db.run(TREE)
    pipe.copies(*flags)
    db.run("CREATE TABLE hidden (LIKE tree) PARTITION BY LIST (part)")
    db.run("ALTER TABLE hidden ATTACH PARTITION tree FOR VALUES IN (1, 2)")
    pipe.copies(*flags, "-ofilter-columns=*.*.secret")
    assert gone(pipe) == ["tree"]


def test_a_table_that_stays_withheld_is_named(db, pipe):
    db.run("CREATE TABLE u_tmp (id int PRIMARY KEY)")
    pipe.copies("-ofilter-tables=public.*_tmp")
    db.run("ALTER TABLE u_tmp RENAME TO u")
    assert '"u" stays withheld' in pipe.run("--snapshot", "-ofilter-tables=public.*_tmp")
    assert pipe.copies() == ["u"]


def create_and_drop(db, count):
    for n in range(count):
        db.run(f"CREATE TABLE t{n}_tmp (id int); INSERT INTO t{n}_tmp VALUES (1)")
        db.run(f"DROP TABLE t{n}_tmp")


def test_the_names_of_dropped_tables_do_not_pile_up(db, pipe):
    with pipe.start("--file-age=1s", "-ofilter-tables=public.*_tmp") as run:
        run.wait_until_streaming()
        db.run("CREATE TABLE kept_tmp (id int PRIMARY KEY)")
        db.run("ALTER TABLE kept_tmp RENAME TO kept")
        create_and_drop(db, 200)
        db.run("INSERT INTO t VALUES (2)")
        run.wait_until("the row", lambda: 2 in pipe.ids())

        def are_gone():
            db.run("UPDATE t SET body = 'again'")
            return pipe.state.read_text().count("_tmp") < 40

        run.wait_until("the names to go", are_gone)
        assert run.stop() == 0
    db.run("INSERT INTO kept VALUES (7)")
    pipe.run("-ofilter-tables=public.*_tmp")
    assert 7 not in pipe.ids()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_table_that_is_streamed_before_it_is_visible_stays_withheld(
    new_cluster, tmp_path, restarts
):
    db = Database(new_cluster("synchronous_standby_names = absent", "synchronous_commit = local"))
    pipe, flags = Pipe(db, tmp_path / "out"), ("--file-age=1s", "-ofilter-tables=public.*_tmp")
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with pipe.start(*flags) as run:
        run.wait_until_streaming()
        write = db.connect().start("""
            SET synchronous_commit = on; CREATE TABLE u_tmp (id int PRIMARY KEY);
            INSERT INTO u_tmp VALUES (7); ALTER TABLE u_tmp RENAME TO u""")
        wait_until("the commit to wait", lambda: db.run(f"SELECT {waiting}"))
        create_and_drop(db, 0 if restarts else 50)
        for key in (2, 3):
            db.run("INSERT INTO t VALUES (%s)", key)
            run.wait_until("the row", lambda key=key: key in pipe.ids())
        assert run.stop() == 0
    if restarts:
        pipe.run(*flags)
        db.run("INSERT INTO t VALUES (4)")
        pipe.run(*flags)
    db.run(f"SELECT pg_cancel_backend(pid) {waiting}")
    write.result()
    db.run("INSERT INTO u VALUES (8)")
    pipe.run(*flags)
    assert not {7, 8} & set(pipe.ids())


@pytest.mark.parametrize("more", [[], ["--snapshot"]])
def test_on_a_pipe_a_rename_stops_the_command(db, pipe, more):
    flags = "--until=now", "--to=-", "-ofilter-columns=public.*.secret", *more
    db.run(f"{USERS}; ALTER TABLE t ADD secret text")
    wal2json(*pipe.arguments(*flags))
    db.run(f"{RENAMES[0]}; INSERT INTO users VALUES (2, 'hush')")
    for _ in range(2):
        stopped = wal2json(*pipe.arguments(*flags), status=PERMANENT)
        assert "hush" not in stopped.stdout
        assert "public.users.other" in stopped.stderr
    assert "hush" not in wal2json(*pipe.arguments(*flags, "-ofilter-columns=*.users.other")).stdout


HIDDEN = """CREATE TABLE hidden (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
    CREATE TABLE part PARTITION OF hidden DEFAULT; CREATE SCHEMA other"""


@pytest.mark.parametrize("version", ["2", "3"])
@pytest.mark.parametrize(
    ("entry", "change", "name"),
    [
        ("public.part", "ALTER TABLE part RENAME TO shown", "public.shown"),
        ("public.part", "ALTER TABLE part SET SCHEMA other", "other.part"),
        ("public.hidden", "ALTER TABLE hidden RENAME TO shown", "public.shown"),
        ("public.hidden", "ALTER TABLE hidden DETACH PARTITION part", "public.part"),
    ],
)
def test_on_a_pipe_so_does_that_of_a_filtered_table(db, pipe, version, entry, change, name):
    flags = "--until=now", "--to=-", f"--format={version}", f"-ofilter-tables={entry}"
    flags += ("-opartition-root",) * (entry == "public.hidden")
    db.run(HIDDEN)
    wal2json(*pipe.arguments(*flags))
    db.run("ALTER TABLE hidden ADD more int; INSERT INTO hidden VALUES (1, 'hush')")
    assert "hush" not in wal2json(*pipe.arguments(*flags)).stdout
    db.run(f"{change}; INSERT INTO {name} VALUES (2, 'hush')")
    for _ in range(2):
        stopped = wal2json(*pipe.arguments(*flags), status=PERMANENT)
        assert "hush" not in stopped.stdout
        assert f'Add {name} to "filter-tables"' in stopped.stderr
    assert "hush" not in wal2json(*pipe.arguments(*flags, f"-ofilter-tables={name}")).stdout


def test_on_a_pipe_the_guard_of_tables_can_be_turned_off(db, pipe):
    flags = "--until=now", "--to=-", "-ofilter-tables=public.part", "-oguard-filtered-tables=off"
    db.run(HIDDEN)
    wal2json(*pipe.arguments(*flags))
    db.run("ALTER TABLE part RENAME TO shown; INSERT INTO shown VALUES (1, 'hush')")
    assert "hush" in wal2json(*pipe.arguments(*flags)).stdout


def test_the_hint_names_each_table_that_would_be_sent(db, pipe):
    flags = "--until=now", "--to=-", "-ofilter-tables=*.old"
    db.run("CREATE SCHEMA mypublic; CREATE TABLE mypublic.old (id int); CREATE TABLE old (id int)")
    wal2json(*pipe.arguments(*flags))
    db.run("ALTER TABLE mypublic.old RENAME TO u; ALTER TABLE old RENAME TO u")
    hint = wal2json(*pipe.arguments(*flags), status=PERMANENT).stderr
    assert set(hint.partition("Add ")[2].split()[0].split(",")) == {"mypublic.u", "public.u"}


def test_an_option_does_not_replace_what_the_defaults_withhold(db, pipe):
    db.run(USERS)
    set_defaults(db, "filter-columns=public.users.secret")
    assert pipe.copies("-ofilter-columns=public.t.body") == ["t", "users"]
    assert "hush" not in pipe.text()


def test_a_malformed_default_is_an_error_at_a_reconnect(db, pipe):
    db.run(USERS)
    set_defaults(db, "filter-tables=public.users")
    with pipe.start("--snapshot") as run:
        run.wait_until_streaming()
        set_defaults(db, "filter-tables='\"public.users\"'")
        db.run("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots")
        assert run.wait() == USAGE
    assert "hush" not in pipe.text()


@pytest.mark.parametrize("more", [[], ["-oinclude-lsn", "-oinclude-xids"], ["-osplit-size=100"]])
def test_format_1_is_stored_up_to_each_transactions_end(db, pipe, more):
    flags = "--format=1", *more
    pipe.run(*flags)
    other = db.connect()
    other.run("BEGIN; INSERT INTO t VALUES (3)")
    db.run("INSERT INTO t VALUES (2), (4)")
    end = db.value("SELECT pg_current_wal_insert_lsn()")
    other.run("COMMIT")
    pipe.run(*flags, "--until", end)
    assert pipe.tables() == {"t": [2, 4]}
    pipe.run(*flags)
    assert pipe.tables() == {"t": [2, 3, 4]}
    assert ("nextlsn" in pipe.text()) == ("-oinclude-lsn" in more)


def test_no_change_comes_for_a_table_that_was_dropped_before_its_copy(db, pipe):
    db.run(U)
    pipe.copies("-oadd-tables=public.t")
    db.run("UPDATE u SET id = 3")
    db.run("DROP TABLE u")
    assert pipe.copies() == []
    actions = [each["action"] for each in records_in(pipe.path) if each.get("table") == "u"]
    assert actions == ["R", "gone"]
    pipe.assert_equal()


def test_a_root_whose_partitions_become_unlogged_is_emptied(db, pipe):
    db.run(TREE)
    pipe.copies("-opartition-root")
    db.run("ALTER TABLE tree_1 SET UNLOGGED; ALTER TABLE tree_2 SET UNLOGGED")
    pipe.copies("-opartition-root")
    pipe.assert_equal(partition_root=True)
