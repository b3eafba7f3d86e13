"""Random transactions on a random schema."""

from support.quoting import literal
from support.workload import values
from support.workload.options import PREFIXES, Vocabulary
from support.workload.schema import ID, Schema


class Workload:
    """Rows of every kind of change, TRUNCATE, DDL, logical messages, savepoints, rollbacks,
    prepared transactions and replication origins, in an empty database. No statement should fail.

    Make the slots first if they are to see the schema being made.
    """

    def __init__(self, database, chance, primary_key_is_identity=False, rollbacks=True):
        self.database = database
        self.session = database.connect()
        self.chance = chance
        self.rollbacks = rollbacks
        self.schema = Schema(self.session, chance, primary_key_is_identity)
        self._last_id = 0
        self._origins = {
            name: self.session.value("SELECT pg_replication_origin_create(%s)", name)
            for name in (f"{database.name}_east", f"{database.name}_west")
        }
        # The server would refuse to update a published table that has no replica identity.
        tables = ", ".join(str(table.name) for table in self.schema.tables[:2])
        self.session.run(f"""
            CREATE PUBLICATION all_tables FOR ALL TABLES WITH (publish = 'insert, truncate');
            CREATE PUBLICATION some_roots FOR TABLE {tables}
              WITH (publish = 'insert', publish_via_partition_root);
            CREATE TABLE bystander (id serial PRIMARY KEY)""")

    def vocabulary(self):
        return Vocabulary(
            tables=self.schema.names_used,
            columns=[column.name for table in self.schema.tables for column in table.columns],
            origins=[str(origin) for origin in self._origins.values()],
            publications=["all_tables", "some_roots"],
            primary_key_is_identity=self.schema.primary_key_is_identity,
        )

    def run(self, transactions):
        """Meanwhile, a second connection keeps each of its own open across several of them."""
        with self.database.cluster.connect(self.database.name) as other:
            other.run("BEGIN")
            for _ in range(transactions):
                self.transaction()
                if self.chance.one_in(4):
                    other.run("INSERT INTO bystander DEFAULT VALUES")
                if self.chance.one_in(8):
                    other.run("COMMIT AND CHAIN")
            other.run("COMMIT")

    def transaction(self):
        chance, run = self.chance, self.session.run
        if self.rollbacks and chance.one_in(12):
            run("BEGIN")
            self._undone_statements()
            self._end("ROLLBACK")
            return
        origin = chance.one_in(6) and chance.choice(list(self._origins))
        if origin:
            run("SELECT pg_replication_origin_session_setup(%s)", origin)
        run("BEGIN")
        if origin:
            run("SELECT pg_replication_origin_xact_setup('1/2', '2001-02-03 04:05:06.7+00')")
        for _ in range(chance.randint(1, 8)):
            self._step()
        self._end("COMMIT")
        if origin:
            run("SELECT pg_replication_origin_session_reset()")

    def _end(self, verb):
        if self.chance.one_in(6):
            self.session.run("PREPARE TRANSACTION %s", self.database.name)
            self.session.run(f"{verb} PREPARED %s", self.database.name)
        else:
            self.session.run(verb)

    def _step(self):
        match self.chance.randrange(24):
            case 0 if self.rollbacks:
                self.session.run("SAVEPOINT s")
                self._undone_statements()
                self.session.run("ROLLBACK TO s")
            case 1:
                self.session.run("SAVEPOINT s")
            case 2:
                self.schema.alter_dependency()
            case _:
                self._statement()

    def _undone_statements(self):
        tables = [table.copy() for table in self.schema.tables]
        for _ in range(3):
            self._statement()
        self.schema.tables = tables

    def _statement(self):
        weights = {
            self._insert: 37,
            self._insert_many: 1,
            self._update: 27,
            self._delete: 10,
            self._emit_message: 7,
            self._truncate: 2,
            self.schema.alter_table: 16,
        }
        self.chance.choices(list(weights), list(weights.values()))[0]()

    def _some_table(self):
        return self.chance.choice(self.schema.tables)

    def _value_for(self, column):
        if column is ID:
            self._last_id += 1
            return str(self._last_id)
        if column.is_generated:
            return "DEFAULT"
        if not column.not_null and self.chance.one_in(6):
            return self.chance.pick("NULL", "DEFAULT")
        return literal(column.type.value(self.chance))

    def _one_row(self, table):
        """A condition that selects one row, if there is any."""
        near = self.chance.randint(0, self._last_id)
        return f"id = (SELECT id FROM {table.name} ORDER BY abs(id - {near}), id LIMIT 1)"

    def _insert(self):
        table = self._some_table()
        # PostgreSQL 13 takes no DEFAULT for a generated column in several rows at once.
        has_generated = any(column.is_generated for column in table.columns)
        count = 1 if has_generated else self.chance.randint(1, 3)
        rows = (f"({', '.join(map(self._value_for, table.columns))})" for _ in range(count))
        # This inserts speculatively, which is logged differently.
        speculative = " ON CONFLICT DO NOTHING" if self.chance.one_in(5) else ""
        self.session.run(f"INSERT INTO {table.name} VALUES {', '.join(rows)}{speculative}")

    def _insert_many(self):
        """Enough to outgrow the least logical_decoding_work_mem, and so to spill or be streamed."""
        self.session.run("INSERT INTO bystander SELECT FROM generate_series(1, 600)")

    def _update(self):
        table = self._some_table()
        columns = [each for each in table.columns if self.chance.one_in(6 if each.is_key else 3)]
        assignments = ", ".join(f"{column} = {self._value_for(column)}" for column in columns)
        rows = self._one_row(table) if columns else "id % 2 = 0"
        self.session.run(f"UPDATE {table.name} SET {assignments or 'id = id'} WHERE {rows}")

    def _delete(self):
        table = self._some_table()
        self.session.run(f"DELETE FROM {table.name} WHERE {self._one_row(table)}")

    def _truncate(self):
        tables = [self._some_table() for _ in range(self.chance.randint(1, 2))]
        names = (str(self.chance.pick(table.name, table.leaves()[-1])) for table in tables)
        clause = self.chance.pick("", "CASCADE", "RESTART IDENTITY")
        self.session.run(f"TRUNCATE {', '.join(names)} {clause}")

    def _emit_message(self):
        self.session.run(
            "SELECT pg_logical_emit_message(%s, %s, %s::text)",
            self.chance.one_in(2),
            self.chance.choice(PREFIXES),
            values.text(self.chance, 100),
        )
