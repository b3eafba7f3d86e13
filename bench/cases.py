"""Each workload that can be chosen by name: how it is written, and who reads it."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.readers import (
    BINARY_PGOUTPUT,
    FLOOR,
    TEST_DECODING,
    Options,
    Reader,
    by_publication,
    by_root,
    original,
    ours,
    pgoutput,
    release,
)
from support.database import Database


@dataclass(frozen=True)
class Case:
    """In SQL, {rows} and {tables} stand for the sizes once they are scaled."""

    name: str
    rows: int
    load: str | Callable[[Database, int], None]
    readers: tuple[Reader, ...] = ()
    setup: tuple[str, ...] = ()  # statements to run before the slots are made
    tables: int = 0
    rows_step: int = 1000  # rows are rounded up to the whole transactions in which they are written
    counted_share: float = 0.2  # under callgrind a row takes some fifty times as long

    def reader(self, key: str) -> Reader:
        return next(reader for reader in self.readers if reader.key == key)


def of_rows(name: str, rows: int, procedure: str, with_options: bool = False) -> Case:
    def read(reader: Reader) -> Reader:
        """With the options that add the most work. Format 3 has the last two in its R records."""
        names = ["include-lsn", "include-timestamp", "include-xids"]
        if reader != ours(3):
            names += ["include-pk", "include-default"]
        return reader.with_options(dict.fromkeys(names, "1")) if with_options else reader

    peers = pgoutput(), BINARY_PGOUTPUT, TEST_DECODING, FLOOR
    readers = *map(read, map(ours, (1, 2, 3))), *peers, read(original(1)), read(original(2))
    return Case(name, rows, f"CALL {procedure}({{rows}})", readers)


# At these sizes our plugin takes about a tenth of a second.
NARROW = of_rows("narrow", 200_000, "load_narrow")
OLTP = of_rows("oltp", 100_000, "load_oltp")
WIDE = of_rows("wide", 50_000, "load_wide")
TEXT = of_rows("text", 50_000, "load_text")
WIDE_OPTIONS = of_rows("wide-options", 50_000, "load_wide", with_options=True)
ROWS = NARROW, OLTP, WIDE, TEXT, WIDE_OPTIONS

CHURN = Case(
    "churn",
    40_000,
    "CALL load_churn({rows})",
    (ours(2), ours(3), pgoutput(), FLOOR, original(2)),
    setup=("CALL prepare_churn({rows})",),
)


DOCUMENTS = Case(
    "documents",
    1000,
    "CALL load_documents({rows})",
    (
        ours(3),
        ours(3).variant("changes", "only-changes", {"only-changes": "on"}),
        ours(3).variant("capped", "max-value-size 1 kB", {"max-value-size": "1kB"}),
    ),
    setup=("CALL prepare_documents()",),
    rows_step=1,
)


def beside_the_original(*more: Reader, options: Options | None = None) -> tuple[Reader, ...]:
    ours_2, ours_3, theirs = (
        reader.with_options(options or {}) for reader in (ours(2), ours(3), original(2))
    )
    return ours_2, ours_3, *more, theirs


IGNORED = tuple(
    Case(
        name,
        1_000_000,
        f"CALL load_ignored({{rows}}, in_one_transaction => {in_one})",
        beside_the_original(
            by_publication(2, "selected"),
            pgoutput("selected"),
            options={"add-tables": "public.watched"},
        ),
        setup=("CALL prepare_ignored()",),
    )
    for name, in_one in [("ignored-large", True), ("ignored-small", False)]
)

# Those with which Supabase's Realtime polls, apart from its filters.
POLL_OPTIONS = dict.fromkeys(["include-pk", "include-timestamp", "include-type-oids"], "true") | {
    "include-transaction": "false"
}

CATALOG = (
    Case(
        "roles",
        20_000,
        "CALL load_roles({rows}, {tables})",
        beside_the_original(),
        setup=("CALL prepare_roles({tables})",),
        tables=200,
    ),
    Case(
        "schemas",
        30_000,
        "CALL load_schemas({rows}, {tables})",
        beside_the_original(FLOOR),
        setup=("CALL prepare_schemas({tables})",),
        tables=10_000,
    ),
    Case(
        "partitions",
        10_000,
        "CALL load_partitions({rows}, {tables})",
        beside_the_original(by_root(2), by_root(3), by_publication(2, "root"), pgoutput("root")),
        setup=("CALL prepare_partitions({tables})",),
        tables=1000,
    ),
    Case(
        "poll",
        300,
        "CALL load_row_each({rows})",
        (
            ours(2).with_options(POLL_OPTIONS),
            ours(3),
            FLOOR,
            original(2).with_options(POLL_OPTIONS),
        ),
        setup=("CALL prepare_tables({rows})",),
        rows_step=1,
        counted_share=1,
    ),
    Case(
        "money", 20_000, "CALL load_money({rows})", beside_the_original(), ("CALL prepare_money()",)
    ),
    *(
        Case(
            name,
            20_000,
            "CALL load_roots({rows}, {tables})",
            beside_the_original(by_root(3)),
            setup=(f"CALL prepare_roots({{tables}}, oid_distance => {distance})",),
            tables=2000,
        )
        for name, distance in [("roots-alike", 0), ("roots-unlike", 1)]
    ),
)

MANY_TABLES = Case(
    "many-tables",
    3000,
    "CALL load_row_each({rows})",
    (ours(1), ours(2), ours(3), pgoutput(), original(2)),
    setup=("CALL prepare_tables({rows})",),
    rows_step=1,
)

WRITERS = 8


def overlapping(rows_in_each: int) -> Callable[[Database, int], None]:
    """The writers take turns, so each transaction is open while all the others commit one."""

    def load(database: Database, rows: int) -> None:
        writers = [database.connect() for _ in range(WRITERS)]
        for writer in writers:
            writer.run("BEGIN")
        for turn, first in enumerate(range(1, rows + 1, rows_in_each)):
            writer = writers[turn % WRITERS]
            writer.run("COMMIT AND CHAIN")
            writer.run("CALL ship_through_temporary_table(%s, %s)", first, rows_in_each)
        for writer in writers:
            writer.run("COMMIT")

    return load


OVERLAP = tuple(
    Case(
        name,
        rows,
        overlapping(rows_in_each),
        beside_the_original(release(2), release(3), pgoutput()),
        setup=("CALL prepare_churn({rows})",),
    )
    for name, rows, rows_in_each in [("overlap-long", 40_000, 50), ("overlap-short", 5000, 1)]
)

WITH_AND_WITHOUT_SCHEMA = (
    ours(3).with_options({"include-schema-changes": "off"}),
    ours(3).variant("schema", "include-schema-changes", {"include-schema-changes": "on"}),
)

SCHEMA = (
    Case("no-ddl", OLTP.rows, OLTP.load, WITH_AND_WITHOUT_SCHEMA),
    *(
        Case(
            f"{name}-{amount}",
            2000,
            load,
            WITH_AND_WITHOUT_SCHEMA,
            setup=("CALL prepare_roles({tables})",),
            tables=tables,
            rows_step=1,
        )
        for name, load in [
            ("ddl", "CALL load_ddl({rows}, {tables})"),
            ("temporary", "CALL load_temporary({rows})"),
        ]
        for amount, tables in [("few", 100), ("many", 10_000)]
    ),
    Case(
        "inserts",
        NARROW.rows,
        "INSERT INTO accounts SELECT g, g % 97, g * 7 % 100000, ''"
        " FROM generate_series(1, {rows}) g",
        WITH_AND_WITHOUT_SCHEMA,
    ),
    *(
        Case(
            name,
            rows,
            "ALTER TABLE accounts ALTER abalance TYPE bigint",
            WITH_AND_WITHOUT_SCHEMA,
            setup=("CALL load_narrow({rows})",),
        )
        for name, rows in [("rewrite", NARROW.rows), ("rewrite-large", 10 * NARROW.rows)]
    ),
)

CASES = {
    case.name: case for case in (*ROWS, *SCHEMA, CHURN, *IGNORED, *CATALOG, MANY_TABLES, *OVERLAP)
}
