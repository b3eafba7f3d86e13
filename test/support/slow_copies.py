"""A table `big`, and copies of it that a test can catch in their middle."""

import contextlib

BIG = """CREATE TABLE big (id int PRIMARY KEY, n int, body text);
    ALTER TABLE big ALTER body SET STORAGE EXTERNAL"""
FILL = """INSERT INTO big SELECT id, 0, repeat('x', CASE WHEN id % 5 = 0 THEN 2100 ELSE 9 END)
    FROM generate_series(1, {}) id"""
ONLY_BIG = "--snapshot", "-oadd-tables=public.big"
SLOWLY = "--piece-size=2kB", "--copy-rate=100kB"


def fill(db, rows):
    db.run(f"{BIG}; {FILL.format(rows)}")


def rows_copied(pipe, table="big"):
    return pipe.status().get(table, {}).get("rows_copied", 0) if pipe.state.exists() else 0


@contextlib.contextmanager
def half_copied(pipe, *flags):
    """The copy of `big` has begun, and cannot go on until the session that this gives commits."""
    with pipe.start(*flags, *SLOWLY) as run:
        run.wait_for_message("streaming slot")
        run.wait_until("a piece", lambda: rows_copied(pipe))
        blocker = pipe.db.connect()
        blocker.run("BEGIN; LOCK big")
        pipe.wait_until_blocked(run)
        yield run, blocker
