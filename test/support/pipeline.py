"""examples/replicate.py as a child process, between two databases."""

import re
import subprocess
import sys
from pathlib import Path

from support.cluster import ROOT
from support.wait import PATIENCE, wait_until


class Pipeline:
    def __init__(self, source, target, log):
        self.source = source
        self.target = target
        self.log = log
        self.process = None

    def create(self, schema):
        for database in (self.source, self.target):
            database.run(schema + "; CREATE TABLE marks (id serial PRIMARY KEY)")

    def start(self, program=ROOT / "examples/replicate.py"):
        command = [sys.executable, program, self.source.dsn, self.target.dsn]
        self.process = subprocess.Popen(command, stderr=self.log)

    def follow(self, schema, rows="SELECT"):
        self.create(schema)
        self.source.run(rows)
        self.start()
        self.catch_up()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def said(self):
        return Path(self.log.name).read_text()

    def assert_running(self):
        assert self.process.poll() is None, self.said()

    def wait_until(self, condition, *parameters):
        def holds():
            self.assert_running()
            return self.target.run(f"SELECT WHERE {condition}", *parameters)

        wait_until(condition, holds)

    def pass_mark(self):
        mark = self.source.value("INSERT INTO marks DEFAULT VALUES RETURNING id")
        self.wait_until("%s IN (SELECT id FROM marks)", mark)

    def catch_up(self):
        self.pass_mark()
        self.wait_until("(SELECT stale::text FROM replicate.state) = '[]'")

    def assert_equal(self):
        self.catch_up()
        assert contents(self.target) == contents(self.source), self.said()

    def copied_again(self):
        return sorted(set(re.findall(r"will copy \w+\.(.+?) again", self.said())))

    def last_words(self):
        assert self.process.wait(PATIENCE) == 1
        return self.said()


def contents(database):
    """Each copied table's columns, primary key and rows, as exact text."""
    tables = database.run(
        """SELECT oid::regclass::text, relkind, ARRAY(
               SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull)
               FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
               ORDER BY attnum),
               (SELECT pg_get_constraintdef(oid) FROM pg_constraint
                WHERE conrelid = c.oid AND contype = 'p')
           FROM pg_class c WHERE relkind IN ('r', 'p') AND NOT relispartition
               AND relpersistence = 'p' AND relnamespace::regnamespace::text
               NOT IN ('pg_catalog', 'information_schema', 'replicate')"""
    )
    rows = "SELECT ROW(t.*)::text FROM {} {} t ORDER BY 1"
    return {
        table: (columns, key, database.column(rows.format("ONLY" * (kind == "r"), table)))
        for table, kind, columns, key in tables
    }
