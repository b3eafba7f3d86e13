"""One random workload gives the same lines through pgoutput as through the plugin."""

import itertools
import json
import re

import pytest

from support.chance import EFFORT
from support.cluster import server_major
from support.command import finished_files, lines_in, wal2json
from support.hash_key import KEY, set_hash_key
from support.quoting import literal
from support.workload.options import READER_SETTINGS, RELEASED_SWITCHES, escaped
from support.workload.transactions import Workload
from support.workload.types import array_of, builtin_types, composite_of

pytestmark = pytest.mark.usefixtures("command")

# The command sets these, or refuses them with pgoutput.
FIXED = {"include-transaction", "pretty-print", "write-in-chunks", "include-relations"}
FIXED |= {"include-empty-transaction"}

# What pgoutput cannot give: empty transactions, and on older servers more.
COMMON = ["-oinclude-empty-transaction=off"]
COMMON += ["-ofilter-columns=*.*.twice_*"] * (server_major() < 18)
COMMON += ['-ofilter-msg-prefixes=audit,Audit,outbox.é,a\\"b,a\\ b'] * (server_major() < 14)

# Where a piece stands in the WAL.
OF_PIECE = re.compile(r'"(token|until|id)":"[^"]*"|"lsn":"[^"]*"(?=,"until")|"content":"[^"]*"}')
DOCUMENT = re.compile(r'^{[^[]*"change":\[|,(?={"kind":"insert")|]}$')

KEYLESS = """SELECT oid::regclass::text FROM pg_class c WHERE relkind = 'r' AND oid >= 16384
    AND relreplident <> 'f' AND (relreplident = 'n' OR NOT EXISTS (SELECT FROM pg_index
      WHERE indrelid = c.oid AND (indisreplident OR indisprimary AND relreplident = 'd')))"""


class Twins:
    """Two pipelines from one database, each to a directory."""

    def __init__(self, db, folder, *flags, settings=""):
        self.folder = folder
        (key := folder / "key").write_bytes(KEY)
        self.flags = "-d", f"{db.dsn} options='{settings}'", "--hash-key-file", key, *COMMON, *flags

    def lines(self, plugin):
        slot = "--slot", f"{plugin}_twin", "--plugin", plugin, "--to", self.folder / plugin
        wal2json("stream", *slot, *self.flags, "--create", "--snapshot", "--until=now")
        files = finished_files(self.folder / plugin)
        lines = [line for file in files for line in lines_in(file)]
        for file in files:
            file.unlink()
        return lines

    def run(self):
        return self.lines("pgoutput"), self.lines("wal2json")

    def assert_same_copies(self):
        """Gives how many records there were. Format 1's documents may end at any row."""
        ours, theirs = (
            [part for line in lines for part in DOCUMENT.split(OF_PIECE.sub("", line)) if part]
            for lines in self.run()
        )
        assert ours == theirs
        return len(ours)

    def assert_same_changes(self):
        ours, theirs = self.run()
        if any(
            "only-local=on" in str(flag) or "filter-origins" in str(flag) for flag in self.flags
        ):
            # pgoutput does not say where a message outside any transaction comes from.
            ours, theirs = (
                [x for x in lines if '"transactional":false' not in x] for lines in (ours, theirs)
            )
        for place, (one, other) in enumerate(itertools.zip_longest(ours, theirs)):
            assert one == other, [line[:200] for line in ours[max(place - 2, 0) : place + 3]]
        return len(ours)


class RowsAlone(Workload):
    """Its DDL waits for `migrate`, since pgoutput tells of that later than the plugin does."""

    def __init__(self, database, chance):
        super().__init__(database, chance)
        self.alterations = self.schema.alter_table, self.schema.alter_dependency
        self.schema.alter_table = self.schema.alter_dependency = lambda: None
        self.session.run("DROP PUBLICATION all_tables, some_roots")
        self.give_identities()

    def give_identities(self):
        for table in self.session.column(KEYLESS):
            self.session.run(f"ALTER TABLE {table} REPLICA IDENTITY FULL")

    def migrate(self):
        for _ in range(6):
            self.chance.choice(self.alterations)()
        self.give_identities()

    def _truncate(self):
        self.session.run(f"TRUNCATE {self._some_table().name} {self.chance.pick('', 'CASCADE')}")

    def _emit_message(self):
        if server_major() >= 14:
            super()._emit_message()


def some_flags(chance, version, vocabulary):
    switches = [name for name in RELEASED_SWITCHES[version] if name not in FIXED]
    if version == 3:
        switches += ["only-changes", "include-row-key", "include-change-id"]
    flags = [f"-o{name}={chance.pick('on', 'off')}" for name in switches if chance.one_in(3)]
    names = [escaped(name) for name in vocabulary.columns if name != "id"]
    if version == 3 and chance.one_in(2):
        flags += [f"-ohash-columns=*.*.{name}" for name in chance.sample(names, len(names) // 3)]
    if chance.one_in(4):
        flags.append(f"-ofilter-origins={chance.choice(vocabulary.origins)}")
    return [f"--format={version}", *flags]


def some_settings(chance):
    chosen = {name: chance.choice(values) for name, values in READER_SETTINGS.items()}
    return " ".join(
        f"-c{name}={value.replace(' ', '').replace(chr(39), '')}"
        for name, value in chosen.items()
        if chance.one_in(3)
    )


@pytest.mark.parametrize("round_", range(2 * EFFORT))
def test_a_random_workload(db, chance, tmp_path, version, round_):
    db.run("CREATE EXTENSION wal2json")
    set_hash_key(db)
    workload = RowsAlone(db, chance)
    workload.run(15)
    flags = some_flags(chance, version, workload.vocabulary())
    print(flags, settings := some_settings(chance))
    twins = Twins(db, tmp_path, *flags, settings=settings)
    assert twins.assert_same_copies() > 0
    for _ in range(2):
        workload.run(25)
        assert twins.assert_same_changes() > 0
        workload.migrate()
        twins.run()


@pytest.mark.parametrize("flags", [["--format=1"], ["--format=2"], [], ["-ohash-columns=*.*.c*"]])
def test_every_type_alone_in_an_array_and_in_a_composite(db, chance, tmp_path, flags):
    db.run("CREATE EXTENSION wal2json")
    set_hash_key(db)
    types = []
    for number, kind in enumerate(builtin_types(server_major())):
        db.run(f"CREATE TYPE pair_{number} AS (a {kind.sql}, b {kind.sql})")
        types += [kind, array_of(kind), array_of(composite_of(f"pair_{number}", [kind, kind]))]
    groups = [types[start : start + 30] for start in range(0, len(types), 30)]
    for number, group in enumerate(groups):
        columns = ", ".join(f"c{place} {kind.sql}" for place, kind in enumerate(group))
        db.run(f"CREATE TABLE t{number} (id serial PRIMARY KEY, {columns})")

    def insert():
        for number, group in enumerate(groups):
            for _ in range(5 * EFFORT):
                values = ", ".join(literal(kind.value(chance)) for kind in group)
                db.run(f"INSERT INTO t{number} VALUES (DEFAULT, {values})")

    twins = Twins(db, tmp_path, *flags)
    insert()
    assert twins.assert_same_copies() > len(groups)
    insert()
    assert twins.assert_same_changes() >= 5 * len(groups)


def test_large_values_are_left_out_alike(db, tmp_path):
    db.run("""CREATE EXTENSION wal2json;
        CREATE TABLE t (id text PRIMARY KEY, a text, b bytea, n int);
        ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE u (LIKE t INCLUDING ALL)""")
    twins = Twins(db, tmp_path, "-omax-value-size=8")
    twins.run()
    long = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
    for table in "tu":
        db.run(f"""INSERT INTO {table} VALUES ('a long key', {long}, '123456789', 123456789),
            ('b', '12345678', '12345678', 0); UPDATE {table} SET n = 1; DELETE FROM {table}""")
    ours, theirs = twins.run()
    assert ours == theirs
    assert json.loads(ours[2])["omitted"] == {"a": 16000, "b": 9}
