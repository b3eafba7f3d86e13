"""Random transactions, and a note of what each would change if it committed.

The other random workloads run on one connection and are judged against another plugin. This one
must know what it wrote, from several threads and across kills, so it shares only their values.
"""

import time

import psycopg2

from soak.changes import Change
from soak.faults import is_from_a_kill
from support.wait import wait_until
from support.workload import values

COLUMNS = "id bigint PRIMARY KEY, writer int, n int, body text"

# Readers leave these tables out, so the early filter drops their rows.
FILTERED_OUT = "public.ignored_*"


def create_tables(session, writers):
    """Returns the tables that hold COLUMNS: one that writers share, and one of its own for each.

    Each also gets one that readers filter out, except while it has another name.
    """
    tables = ["shared", *(f"own_{number}" for number in range(writers))]
    for table in [*tables, *(f"ignored_{number}" for number in range(writers))]:
        session.run(f"CREATE TABLE {table} ({COLUMNS})")
        session.run(f"ALTER TABLE {table} ALTER body SET STORAGE EXTERNAL")
    session.run("CREATE TABLE ledger (id bigint PRIMARY KEY)")
    session.run("CREATE TABLE clock (id int PRIMARY KEY, ticks int)")
    session.run("INSERT INTO clock VALUES (1, 0)")
    return tables


class Writer:
    """Every transaction first enters its id in the ledger, which thus says whether it committed.

    `attempts` has each one's changes, taken from RETURNING clauses and not from the WAL.
    """

    def __init__(self, database, number, random, changes_per_second):
        self.database = database
        self.number = number
        self.random = random
        self.pause_per_change = 1 / changes_per_second
        self.table = f"own_{number}"
        self.gid = f'writer "{number}"'
        self.last_id = (number + 1) * 10**12
        self.attempts = {}
        self.lone_messages = {}  # of each attempt
        self.pid = None

    def work(self, stop):
        while True:
            try:
                with self.database.cluster.connect(self.database.name) as self.session:
                    self.await_last_backend()
                    self.pid = self.session.connection.get_backend_pid()
                    if self.session.run("SELECT FROM pg_prepared_xacts WHERE gid = %s", self.gid):
                        self.finish_prepared()
                    while not stop.is_set():
                        self.transaction()
                    return
            except psycopg2.Error as error:
                if not is_from_a_kill(error):
                    raise
                if not self.database.cluster.folder.exists():
                    return  # the soak has failed, and there is no server to wait for
                time.sleep(0.1)

    def await_last_backend(self):
        """A backend that was terminated in PREPARE TRANSACTION holds the gid until it has gone."""
        find = "SELECT FROM pg_stat_activity WHERE pid = %s AND pid <> pg_backend_pid()"
        wait_until("the last backend to end", lambda: not self.session.run(find, self.pid))

    def transaction(self):
        entry = self.take_ids(1)
        self.changes = self.attempts[entry] = []
        self.lone = self.lone_messages[entry] = []
        self.session.run("BEGIN")
        self.modify("I", "ledger", "INSERT INTO ledger AS t VALUES (%s)", entry)
        self.most_rows = self.random.choices([3, 30, 400], [12, 5, 2])[0]
        self.statements(depth=0)
        self.random.choices([self.commit, self.roll_back, self.prepare], [6, 2, 2])[0]()

    def commit(self):
        # The row stays locked until the commit, so the ticks are in commit order.
        self.modify("U", "clock", "UPDATE clock t SET ticks = ticks + 1")
        self.session.run("COMMIT")

    def roll_back(self):
        self.session.run("ROLLBACK")

    def prepare(self):
        self.session.run("PREPARE TRANSACTION %s", self.gid)
        time.sleep(self.random.choice([0, 0, 50, 200]) * self.pause_per_change)
        self.finish_prepared()

    def finish_prepared(self):
        verb = self.random.choice(["COMMIT", "COMMIT", "ROLLBACK"])
        self.session.run(f"{verb} PREPARED %s", self.gid)

    def statements(self, depth):
        weights = {
            self.insert: 8,
            self.update: 5,
            self.delete: 5,
            self.message: 2,
            self.alter: 2,
            self.truncate: 0.3,
            self.write_aside: 6,
            self.rename_aside: 2,
            lambda: self.savepoint(depth + 1): 4 if depth < 3 else 0,
        }
        count = self.random.randint(1, 5)
        for statement in self.random.choices(list(weights), list(weights.values()), k=count):
            statement()

    def savepoint(self, depth):
        kept = len(self.changes)
        self.session.run(f"SAVEPOINT s{depth}")
        self.statements(depth)
        if self.random.random() < 0.5:
            self.session.run(f"ROLLBACK TO s{depth}")
            del self.changes[kept:]
        self.session.run(f"RELEASE s{depth}")

    def insert(self, table=None):
        table, count = table or self.some_table(), self.some_count()
        first = self.take_ids(count)
        speculative = self.random.choice(["", "", "ON CONFLICT DO NOTHING"])
        sql = f"""INSERT INTO {table} AS t (id, writer, n, body)
                  SELECT id, {self.number}, 0, {self.some_body()}
                  FROM generate_series(%s, %s) id {speculative}"""
        self.modify("I", table, sql, self.some_text(), first, first + count - 1)

    def update(self, table=None):
        table = table or self.some_table()
        sql = f"UPDATE {table} t SET n = n + 1, {{}} WHERE {self.some_rows(table, 'DESC')}"
        match self.random.choice(["body", "key", "neither"]):
            case "body":
                text = self.some_text()
                self.modify("U", table, sql.format(f"body = {self.some_body()}"), text)
            case "key":
                self.modify("U", table, sql.format("id = -id"), old_sign=-1, keeps_body=True)
            case "neither":
                self.modify("U", table, sql.format("id = id"), keeps_body=True)

    def delete(self, table=None):
        table = table or self.some_table()
        self.modify("D", table, f"DELETE FROM {table} t WHERE {self.some_rows(table, 'ASC')}")

    def truncate(self, table=None):
        table = table or self.table
        self.session.run(f"TRUNCATE {table}")
        self.changes.append(Change("T", table))

    def names_aside(self):
        """The name that its filtered table has now, and the other one."""
        names = f"ignored_{self.number}", f"noticed_{self.number}"
        return names if self.session.value("SELECT to_regclass(%s)", names[0]) else names[::-1]

    def write_aside(self):
        table, kept = self.names_aside()[0], len(self.changes)
        kinds = [self.insert, self.update, self.delete, self.truncate]
        self.random.choices(kinds, [8, 5, 5, 1])[0](table)
        if table.startswith("ignored"):
            del self.changes[kept:]

    def rename_aside(self):
        self.session.run("ALTER TABLE {} RENAME TO {}".format(*self.names_aside()))
        self.write_aside()  # under a name that only this transaction knows yet

    def message(self):
        transactional = self.random.random() < 0.7
        content = f"{self.take_ids(1)} {self.some_text()}"
        self.session.run("SELECT pg_logical_emit_message(%s, 'soak', %s)", transactional, content)
        # A message has the position of its end. If the next change starts there, in another
        # subtransaction, the server may swap the two.
        self.session.run("SELECT pg_create_restore_point('gap')")
        (self.changes if transactional else self.lone).append(Change("M", "soak", new=content))

    def alter(self):
        extras = self.session.column(
            "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attname ~ '^extra'",
            self.table,
        )
        name = f"extra_{self.take_ids(1)}"
        actions = ["REPLICA IDENTITY FULL", "REPLICA IDENTITY DEFAULT"]
        for extra in extras:
            actions += [f"RENAME {extra} TO {name}", f"ALTER {extra} TYPE bigint"]
        # Dropped columns count towards the server's limit of 1,600.
        places = "SELECT relnatts FROM pg_class WHERE oid = %s::regclass"
        if self.session.value(places, self.table) < 100:
            actions += [f"DROP {extra}" for extra in extras]
        if len(extras) < 2:
            actions.append(f"ADD {name} int DEFAULT {self.random.randrange(100)}")
        statements = [f"ALTER TABLE {self.table} {action}" for action in actions]
        self.session.run(self.random.choice([*statements, f"REINDEX TABLE {self.table}"]))

    def modify(self, action, table, sql, *parameters, old_sign=1, keeps_body=False):
        rows = self.session.column(f"{sql} RETURNING to_json(t)", *parameters)
        for row in rows:
            old_id = None if action == "I" else row["id"] * old_sign
            new = None if action == "D" else RowWithKeptBody(row) if keeps_body else row
            self.changes.append(Change(action, table, old_id, new))
        time.sleep(len(rows) * self.pause_per_change)

    def take_ids(self, count):
        self.last_id += count
        return self.last_id - count + 1

    def some_table(self):
        return self.random.choice(["shared", self.table])

    def some_text(self):
        return None if self.random.one_in(7) else values.text(self.random)

    def some_count(self):
        return self.random.randint(1, self.most_rows)

    def some_rows(self, table, order):
        """A condition. The oldest rows are deleted a little faster than new ones come."""
        count = self.some_count() * (2 if order == "ASC" else 1)
        return f"""id IN (SELECT id FROM {table} WHERE writer = {self.number}
                          ORDER BY abs(id) {order} LIMIT {count})"""

    def some_body(self):
        """An expression with one parameter. One value in 16 is stored out of line."""
        repeats = self.random.choice([100, 100, 400])
        return f"%s || repeat(md5(id::text), CASE id %% 16 WHEN 0 THEN {repeats} ELSE 1 END)"


class RowWithKeptBody(dict):
    """An updated row. It also equals one without its body, if that is an unchanged TOAST value."""

    def __eq__(self, other):
        is_toast = len(self["body"] or "") > 2000
        return dict(self) == ({"body": self["body"]} | other if is_toast and other else other)

    __hash__ = None
