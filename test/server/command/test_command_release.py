"""A directory that the released command has half filled is carried on by today's."""

import json

import pytest

from support.command import finished_files, lines_in
from support.pipe import TREE
from support.stream import flush_wal

pytestmark = pytest.mark.usefixtures("command")

FORMATS = ["1", "2", "3", "debezium", "debezium-plain"]


def inserted(pipe, name):
    """The table and the id of each row that was ever copied or inserted."""
    if name in "12":
        return sorted((table, row[0]) for action, table, row in pipe.changes() if action == "I")
    records = [json.loads(line) for file in finished_files(pipe.path) for line in lines_in(file)]
    if name == "3":
        return sorted((each["table"], each["new"]["id"]) for each in records if "new" in each)
    events = [each.get("payload", each) for each in records]
    return sorted((each["source"]["table"], each["after"]["id"]) for each in events)


@pytest.mark.parametrize("name", FORMATS)
def test_from_the_middle_of_a_copy(db, pipe, released_command, name):
    flags = "--format", name, "-o", "filter-columns=public.t.body"
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    pipe.run(*flags, "--to=-", program=released_command)  # which makes the slot
    blocker = db.connect()
    blocker.run("BEGIN; LOCK u")
    with pipe.start("--snapshot", *flags, program=released_command) as run:
        run.wait_for_message("copied t")
        assert run.stop() == 0
    blocker.run("ROLLBACK")
    db.run("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
    assert pipe.copies(*flags) == ["u"]
    assert pipe.copies(*flags) == []
    assert inserted(pipe, name) == [("t", 1), ("t", 2), ("u", 1), ("u", 2)]


@pytest.mark.parametrize("name", FORMATS)
def test_from_a_kill_with_a_file_open(db, pipe, released_command, name):
    with pipe.start(
        "--snapshot", "--format", name, "--file-age=1h", program=released_command
    ) as run:
        run.wait_until_streaming()
        db.run("INSERT INTO t VALUES (2); CREATE TABLE u (id int PRIMARY KEY)")
        db.run("INSERT INTO u VALUES (1)")
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
    assert finished_files(pipe.path) == []
    db.run("INSERT INTO t VALUES (3)")
    assert pipe.copies("--format", name) == []
    assert inserted(pipe, name) == [("t", 1), ("t", 2), ("t", 3), ("u", 1)]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "then", [["add-tables=public.t"], ["add-tables=public.u", "add-tables=public.t"]]
)
def test_with_a_table_more(db, pipe, released_command, name, then):
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    pipe.run(
        "--snapshot", "--format", name, *(f"-o{each}" for each in then), program=released_command
    )
    flags = "--format", name, "-oadd-tables=public.u", "-oadd-tables=public.t"
    assert pipe.copies(*flags) == ["u"]
    assert inserted(pipe, name) == [("t", 1), ("u", 1)]


def test_from_the_middle_of_a_tree(db, pipe, released_command):
    db.run(TREE)
    pipe.run("--to=-", program=released_command)
    blocker = db.connect()
    blocker.run("BEGIN; LOCK tree_2")
    with pipe.start("--snapshot", "-opartition-root", program=released_command) as run:
        run.wait_for_message("copied tree_1")
        assert run.stop() == 0
    blocker.run("ROLLBACK")
    db.run("INSERT INTO tree VALUES (3, 1), (4, 2)")
    assert pipe.copies("-opartition-root") == ["tree_2"]
    pipe.assert_equal(partition_root=True)


def test_a_rename_since_the_release_frees_nothing(db, pipe, released_command):
    db.run("UPDATE t SET body = 'hush'")
    pipe.run("--snapshot", "-ofilter-columns=public.t.body", program=released_command)
    db.run("ALTER TABLE t RENAME body TO other; INSERT INTO t VALUES (2, 'hush')")
    pipe.copies("-ofilter-columns=public.t.body")
    pipe.copies("-ofilter-columns=public.t.body", "-oactions=insert")
    assert "hush" not in pipe.text()


@pytest.mark.parametrize("name", ["1", "2"])
@pytest.mark.parametrize(
    ("more", "copied"),
    [(["-oschema-messages=off", "-omissing-identity=warn"], []), (["-oinclude-lsn"], ["u"])],
)
def test_with_a_table_that_the_release_did_not_track(
    db, pipe, released_command, name, more, copied
):
    flags = "--format", name, "-opartition-root"
    db.run(TREE)
    pipe.run("--snapshot", *flags, program=released_command)
    db.run("CREATE TABLE u AS SELECT 2 AS id")
    pipe.run(*flags, program=released_command)
    assert pipe.copies(*flags, *more) == copied
    assert pipe.tables() == {"t": [1], "tree": [1, 2], "u": [2]}
