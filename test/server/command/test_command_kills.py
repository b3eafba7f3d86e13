"""The command's promises under kills. scripts/soak runs the first test for longer."""

import json
import subprocess

import pytest

from soak.command import STORIES, Directory, Story
from support.chance import EFFORT
from support.command import Running, wal2json
from support.database import Database

pytestmark = pytest.mark.usefixtures("command")


@pytest.mark.parametrize("setting", ["plain", "lists_of_roots", "changing_options"])
def test_a_directory_has_each_change_once(new_cluster, chance, tmp_path, setting):
    directory = Directory(tmp_path / "out", chance)
    counts = Story(Database(new_cluster()), chance, STORIES[setting], directory).run(EFFORT, "I")
    assert counts["snapshot_stop"] > 0
    assert counts["I"] > 0


def test_a_pipe_has_whole_lines_and_each_change_at_least_once(db, chance):
    db.run("CREATE TABLE t (id int PRIMARY KEY, body text)")
    stream = "stream", "-d", db.dsn, "-S", db.create_slot().name
    insert = "INSERT INTO t SELECT n, repeat('x', n %% 900) FROM generate_series(%s, %s) n"
    count, lines = 0, []
    for _ in range(5 * EFFORT):
        for size in chance.choices([1, 5, 300], k=10):
            db.run(insert, count + 1, count := count + size)
        with Running(*stream, stdout=subprocess.PIPE) as run, run.process.stdout as pipe:
            lines += [pipe.readline() for _ in range(chance.randint(1, 30))]
            run.kill()
            lines += pipe.readlines()
    lines += wal2json(*stream, "--until=now").stdout.encode().splitlines(keepends=True)
    assert all(line.endswith(b"}\n") for line in lines)
    ids = [record["new"]["id"] for record in map(json.loads, lines) if record["action"] == "I"]
    assert list(dict.fromkeys(ids)) == list(range(1, count + 1))
