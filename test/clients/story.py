"""The changes that every consumer is taken through, and what it must make of them.

A test creates the TABLE and a slot, and then: BEFORE_RESTART is consumed; the consumer stops; the
server restarts; WHILE_AWAY is written; the consumer resumes; and SCHEMA_CHANGE happens under it.
"""

from typing import NamedTuple

from support.wait import wait_until

AWKWARD = 'it\'s "quoted", \\ back\tslashed,\nünï 😀'

TABLE = "CREATE TABLE items (id integer PRIMARY KEY, name text NOT NULL, price numeric(10, 2))"


class Part(NamedTuple):
    transactions: list[str]
    changes: list[tuple[str, dict]]  # I or U with the new row, D with the key

    def write(self, db):
        for transaction in self.transactions:
            db.run(transaction)


BEFORE_RESTART = Part(
    [
        f"INSERT INTO items VALUES (1, 'tea', 9.5), (2, $${AWKWARD}$$, NULL), (3, '', -0.25)",
        "BEGIN; INSERT INTO items VALUES (99, 'rolled back', 0); ROLLBACK",
        "UPDATE items SET price = 12.75 WHERE id = 1; DELETE FROM items WHERE id = 3",
    ],
    [
        ("I", {"id": 1, "name": "tea", "price": 9.5}),
        ("I", {"id": 2, "name": AWKWARD, "price": None}),
        ("I", {"id": 3, "name": "", "price": -0.25}),
        ("U", {"id": 1, "name": "tea", "price": 12.75}),
        ("D", {"id": 3}),
    ],
)

WHILE_AWAY = Part(
    ["INSERT INTO items VALUES (4, 'rice', 2)"],
    [("I", {"id": 4, "name": "rice", "price": 2})],
)

ADD_COLUMN = "ALTER TABLE items ADD COLUMN in_stock boolean"

SCHEMA_CHANGE = Part(
    [
        ADD_COLUMN,
        "INSERT INTO items VALUES (5, 'salt', 0.5, true)",
        "UPDATE items SET in_stock = false WHERE id = 2",
        "DELETE FROM items WHERE id = 1",
    ],
    [
        ("I", {"id": 5, "name": "salt", "price": 0.5, "in_stock": True}),
        ("U", {"id": 2, "name": AWKWARD, "price": None, "in_stock": False}),
        ("D", {"id": 1}),
    ],
)

AFTER_RESTART = WHILE_AWAY.changes + SCHEMA_CHANGE.changes


def restart(db):
    db.cluster.restart()
    db.reconnect()


def wait_for(program, changes, count):
    program.wait_until(f"{count} changes", lambda: len(changes(program)) >= count)


def wait_for_acknowledgement(db, position):
    confirmed = "SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots"
    wait_until(f"{position} to be acknowledged", lambda: db.value(confirmed, position))


def save_slot(db):
    """Before 17, a slot whose acknowledged position alone has moved is not written at shutdown."""
    free = "SELECT NOT active FROM pg_replication_slots"
    wait_until("the slot to be free", lambda: db.value(free))
    advance = "pg_replication_slot_advance(slot_name, confirmed_flush_lsn)"
    db.run(f"SELECT {advance} FROM pg_replication_slots")


def follow(db, resume, changes, stop):
    """Takes a consumer that keeps running through the story, and checks what it gives.

    resume(previous) starts it, given its previous run or None. changes(program) is what a run has
    given so far, and stop(program) ends one. Returns both runs.
    """
    first = resume(None)
    BEFORE_RESTART.write(db)
    wait_for(first, changes, len(BEFORE_RESTART.changes))
    stop(first)
    assert changes(first) == BEFORE_RESTART.changes

    restart(db)
    WHILE_AWAY.write(db)
    second = resume(first)
    wait_for(second, changes, len(WHILE_AWAY.changes))
    SCHEMA_CHANGE.write(db)
    wait_for(second, changes, len(AFTER_RESTART))
    stop(second)
    assert changes(second) == AFTER_RESTART
    return first, second
