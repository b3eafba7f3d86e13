"""The destination holds what the options select, however they or the tables have changed."""

import json

import pytest

from support.command import records_in
from support.hash_key import hashed, set_hash_key
from support.pipe import TREE, USAGE, Pipe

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
        run.wait_for_message("streaming slot")
        set_hash_key(db, b"new")
        db.run("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'")  # which restarts the stream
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
    assert pipe.copies(*flags, "-o", "filter-columns=public.t.body") == ["t", "t3", "t2"]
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
    ["filter-columns=public.users.secret", "hash-columns=public.users.secret", "filter-tables=public.users"],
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
    assert "secret" in str([name for name in json.loads(pipe.state.read_text())])
    db.run(f"{RENAMES[0]}; INSERT INTO users VALUES (2, 'hush'); DROP TABLE users")
    pipe.copies(*flags)
    db.run("INSERT INTO t VALUES (2)")
    pipe.copies(*flags)
    assert "hush" not in pipe.text()
    assert "secret" not in str([name for name in json.loads(pipe.state.read_text())])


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
