"""Random publications, and transactions that change rows, publications and partition trees."""

import psycopg2

from support.cluster import server_major
from support.workload.options import Vocabulary
from support.workload.schema import TableName

SCHEMAS = ["public", "other"]
LEAVES = ["leaf_a", "leaf_b", "leaf_c", "leaf_d"]
TABLES = ["plain", "lone", "root", "root", "middle", *LEAVES]
ATTACHMENTS = [
    "ALTER TABLE root ATTACH PARTITION middle FOR VALUES IN (0, 1)",
    "ALTER TABLE root ATTACH PARTITION leaf_c FOR VALUES IN (2)",
    "ALTER TABLE root ATTACH PARTITION leaf_d FOR VALUES IN (3)",
    "ALTER TABLE middle ATTACH PARTITION leaf_a FOR VALUES IN (0)",
    "ALTER TABLE middle ATTACH PARTITION leaf_b FOR VALUES IN (1)",
]
COLUMNS = [
    *("id int", "part int", "gone int", "amount int", "label text", "body text"),
    "twice int GENERATED ALWAYS AS (amount * 2) STORED",
]
VIRTUAL_COLUMN = "next int GENERATED ALWAYS AS (id + 1)"

# With a key, an old row has only id and part.
KEY_FILTERS = ["id % 2 = 0", "id % 3 <> part", "part < 2", "nullif(id % 4, 1) > 0"]
OTHER_FILTERS = ["amount > 4", "label IS NULL OR label < 'c'", "left(body, 1) = 'a'", "twice > 8"]


class PublicationWorkload:
    """Two plain tables and a partition tree, each table with its own column order.

    It makes no effort to write only what the server allows: a statement that is refused is left
    out. `script` has every statement that succeeded.
    """

    def __init__(self, database, chance):
        self.session = database.connect()
        self.chance = chance
        self.major = server_major()
        self.script = []
        self.names = [f"p{number}" for number in range(chance.randint(1, 3))]
        self._run("CREATE SCHEMA other; SET search_path = public, other")
        self._create_tables()
        self.session.run("BEGIN")
        for name in self.names:
            while not self._attempt(f"CREATE PUBLICATION {name} {self._definition()}"):
                pass
        self.session.run("COMMIT")

    def vocabulary(self):
        return Vocabulary(
            tables=[TableName(schema, table) for schema in SCHEMAS for table in TABLES],
            columns=[definition.split()[0] for definition in COLUMNS],
            publications=self.names,
        )

    def run(self, transactions):
        for _ in range(transactions):
            self.transaction()

    def transaction(self):
        """Returns its id."""
        self._run("BEGIN")
        # These come first, since pgoutput misses some of them in a table that it has already met.
        if self.chance.one_in(3):
            self._attempt(self._alter_table())
        for _ in range(16):
            self._attempt(self._alter_publication() if self.chance.one_in(8) else self._change())
        xid = self.session.value("SELECT txid_current()")
        self._run("COMMIT")
        return xid

    def _run(self, sql):
        self.session.run(sql)
        self.script.append(sql)

    def _attempt(self, sql):
        self.session.run("SAVEPOINT attempt")
        try:
            self._run(sql)
        except psycopg2.Error:
            self.session.run("ROLLBACK TO attempt")
            return False
        return True

    def _create_tables(self):
        self._create_table("plain", self.chance.one_in(2))
        self._create_table("lone", self.chance.one_in(2))
        # pgoutput labels an old row by the root's identity, so a tree keeps to one.
        is_full = self.chance.one_in(2)
        for name in ("root", "middle"):
            self._create_table(name, is_full, "PARTITION BY LIST (part)")
        for name in LEAVES:
            self._create_table(name, is_full)
        for attachment in ATTACHMENTS:
            self._run(attachment)

    def _create_table(self, name, is_full, clause=""):
        columns = COLUMNS + ([VIRTUAL_COLUMN] if self.major >= 18 and not is_full else [])
        self.chance.shuffle(columns)
        self._run(
            f"CREATE TABLE {self._schema()}.{name} ({', '.join(columns)}, PRIMARY KEY (id, part))"
            f" {clause}; ALTER TABLE {name} DROP gone, ALTER body SET STORAGE EXTERNAL,"
            f" REPLICA IDENTITY {'FULL' if is_full else 'DEFAULT'}"
        )

    def _table(self):
        return self.chance.choice(TABLES)

    def _schema(self):
        return self.chance.choice(SCHEMAS)

    def _most_of(self, *choices):
        return [choice for choice in choices if not self.chance.one_in(4)]

    def _definition(self):
        members = "ALL TABLES" if self.chance.one_in(8) else self._members()
        return f"FOR {members} WITH {self._parameters()}"

    def _members(self):
        members = [self._published_table() for _ in range(self.chance.randint(1, 4))]
        if self.major >= 15 and self.chance.one_in(5):
            members.append(f"TABLES IN SCHEMA {self._schema()}")
        return f"TABLE {', '.join(members)}"

    def _published_table(self):
        chance, entry = self.chance, self._table()
        if self.major < 15:
            return entry
        # Several publications with column lists mostly disagree, and then pgoutput has no answer.
        if chance.one_in(2 if len(self.names) == 1 else 8):
            generated = ["twice"] if self.major >= 18 else []
            columns = ["part", "id", *self._most_of("amount", "label", "body", *generated)]
            entry += f" ({', '.join(columns)})"
        if chance.one_in(3):
            return entry
        if self.major >= 18 and chance.one_in(8):
            return f"{entry} WHERE (next % 2 = 0)"
        return (
            f"{entry} WHERE ({chance.choice(OTHER_FILTERS if chance.one_in(3) else KEY_FILTERS)})"
        )

    def _parameters(self):
        actions = ", ".join(self._most_of("insert", "update", "delete", "truncate"))
        parameters = (
            f"publish = '{actions}', publish_via_partition_root = {not self.chance.one_in(3)}"
        )
        if self.major >= 18:
            generated = "none" if self.chance.one_in(4) else "stored"
            parameters += f", publish_generated_columns = {generated}"
        return f"({parameters})"

    def _alter_publication(self):
        name = self.chance.choice(self.names)
        # Before 15, pgoutput mixes up a partition's columns when such a publication changes.
        is_for_all_tables = "SELECT puballtables FROM pg_publication WHERE pubname = %s"
        if self.major < 15 and self.session.value(is_for_all_tables, name):
            return self._change()
        action = self.chance.pick(
            f"SET {self._parameters()}",
            f"SET {self._members()}",
            f"DROP TABLE {self._table()}",
            f"{'ADD' if self.chance.one_in(3) else 'DROP'} TABLES IN SCHEMA other",
            *[f"ADD TABLE {self._published_table()}"] * 2,
        )
        return f"ALTER PUBLICATION {name} {action}"

    def _alter_table(self):
        if self.chance.one_in(2):
            return self.chance.choice(ATTACHMENTS)
        if self.chance.one_in(2):
            return f"ALTER TABLE root DETACH PARTITION {self._table()}"
        return f"ALTER TABLE {self._table()} SET SCHEMA {self._schema()}"

    def _change(self):
        table, below = self._table(), self.chance.randrange
        rows = f"WHERE id % 3 = {below(3)}"
        body = f"repeat('{self.chance.choice('ab')}', 2100)"
        weights = {
            f"TRUNCATE {table}" + (f", {self._table()}" if self.chance.one_in(2) else ""): 1,
            f"DELETE FROM {table} {rows}": 2,
            f"UPDATE {table} SET id = id + {below(20)} {rows}": 2,
            f"UPDATE {table} SET part = {below(4)} {rows}": 1,
            f"UPDATE {table} SET amount = nullif({below(10)}, 0) {rows}": 2,
            f"UPDATE {table} SET label = NULL, body = {body} {rows}": 1,
            self._insert(table, body): 7,
        }
        return self.chance.choices(list(weights), list(weights.values()))[0]

    def _insert(self, table, body):
        part = LEAVES.index(table) if table in LEAVES else f"i % {2 if table == 'middle' else 4}"
        return (
            f"INSERT INTO {table} (id, part, amount, label, body)"
            f" SELECT i + {self.chance.randrange(900)}, {part}, nullif(i * 7 % 10, 1), chr(96 + i),"
            f" CASE WHEN i % 2 = 0 THEN {body} END FROM generate_series(1, 4) i"
        )
