"""PostgreSQL's own regression suite as a workload: about a million records of every type and DDL.

    with Cluster() as cluster:
        corpus = Corpus(cluster)
        for message in corpus.messages(format_version=3):
            ...

`scripts/test --corpus` fetches the suite, and names its folder in WAL2JSON_CORPUS.
"""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

from support.cluster import pg_config, run
from support.database import Database, plugin_options
from support.stream import Message, flush_wal, parse_lsn

# A few of its tests fail, since they expect a database named "regression" or other settings.
LEAST_SHARE_PASSED = 0.85


class Corpus:
    """A database in which the suite has run, and a slot from before that.

    `prepare` is called with the database before the slot is made. The suite makes roles and
    tablespaces, so it needs a cluster to itself.
    """

    def __init__(self, cluster, prepare=lambda database: None):
        self.database = Database(cluster)
        prepare(self.database)
        self.slot = self.database.create_slot()
        _run_suite(self.database)
        flush_wal(self.database)

    def messages(self, plugin="wal2json", **options):
        """Yields each Message from the start, with `data` as bytes. Nothing is consumed."""
        # A connection for each reading, so that two can go side by side and neither warms a cache.
        with self.database.cluster.connect(self.database.name) as session:
            copy = session.value(
                "SELECT slot_name FROM pg_copy_logical_replication_slot"
                "(%s, 'copy_' || pg_backend_pid(), true, %s)",
                self.slot.name,
                plugin,
            )
            session.run("SET client_min_messages = error; BEGIN")
            session.run(
                """DECLARE messages NO SCROLL CURSOR FOR SELECT lsn, data
                   FROM pg_logical_slot_peek_binary_changes(%s, NULL, NULL, VARIADIC %s::text[])""",
                copy,
                list(itertools.chain(*plugin_options(options).items())),
            )
            while rows := session.run("FETCH 1000 FROM messages"):
                yield from (Message(parse_lsn(lsn), bytes(data)) for lsn, data in rows)


def _run_suite(database):
    # The server reads the suite's data and writes among its results, so it must own them.
    cluster = database.cluster
    suite = cluster.folder / "regress"
    shutil.copytree(os.environ["WAL2JSON_CORPUS"], suite)
    (suite / "results").mkdir()
    run("chown", "-R", f"--reference={cluster.folder}", suite)

    pg_regress = Path(pg_config("--pgxs")).parents[1] / "test/regress/pg_regress"
    report = subprocess.run(
        [
            pg_regress,
            "--use-existing",
            "--schedule=parallel_schedule",
            "--max-connections=1",  # so that every run writes its changes in the same order
            f"--bindir={pg_config('--bindir')}",
            f"--dlpath={suite}",
            f"--host={cluster.folder}",
            f"--port={cluster.port}",
            "--user=postgres",
            f"--dbname={database.name}",
        ],
        cwd=suite,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    passed = len(re.findall(r"\.\.\. ok |^ok ", report, re.MULTILINE))
    scheduled = len(list(suite.glob("results/*.out")))
    if passed <= scheduled * LEAST_SHARE_PASSED:
        raise RuntimeError(f"the regression suite did not run as it should:\n{report}")
