"""What is kept in the target between runs. It is saved in the transaction that changes it."""

import logging
from dataclasses import dataclass

from psycopg2.extras import Json
from psycopg2.sql import Literal

from replication.catalog import source_tables, source_types
from replication.session import Name, Record, Session, name_of, parse_lsn, unique_word


@dataclass
class State:
    """All OIDs are the source's. A table is its latest R record under its name in the target, with:

    partitioned  whether it is so in the target
    computed     the positions of the columns that the target generates
    wants        its name in the source, while another table has that in the target
    snapshot     the `token` and `until` of its latest copy
    """

    slot: str
    lsn: str | None  # up to which the stream is applied; None until the first copy is whole
    tables: dict[str, Record]
    types: dict[str, Name]  # in the target
    stale: set[str]  # tables whose rows are ignored until they are copied again

    def save(self, target: Session) -> None:
        values = list(self.tables.values()), self.types, sorted(self.stale)
        target.run(
            "UPDATE replicate.state SET lsn = {}, tables = {}, types = {}, stale = {}",
            Literal(self.lsn),
            *(Literal(Json(each)) for each in values),
        )

    def table_named(self, name: Name) -> Record | None:
        return next((table for table in self.tables.values() if name_of(table) == name), None)

    def mark_stale(self, table: Record, reason: str) -> None:
        if table["oid"] not in self.stale:
            logging.info("will copy %s.%s again: %s", *name_of(table), reason)
            self.stale.add(table["oid"])

    def tokens(self) -> list[str]:
        """Those of the copies that are still ahead of the stream."""
        copies = [table["snapshot"] for table in self.tables.values() if "snapshot" in table]
        position = parse_lsn(self.lsn or "0/0")
        return [copy["token"] for copy in copies if parse_lsn(copy["until"]) > position]


def load_state(target: Session) -> State:
    [(slot, lsn, tables, types, stale)] = target.run(
        "SELECT slot, lsn, tables, types, stale FROM replicate.state"
    )
    return State(
        slot,
        lsn,
        {table["oid"]: table for table in tables or []},
        {oid: tuple(name) for oid, name in (types or {}).items()},
        set(stale or []),
    )


def set_up_state(source: Session, target: Session) -> None:
    target.run(
        """BEGIN; CREATE SCHEMA IF NOT EXISTS replicate;
        CREATE TABLE IF NOT EXISTS replicate.state (slot, lsn, tables)
            AS VALUES ({}, NULL::pg_lsn, NULL::json);
        ALTER TABLE replicate.state ADD IF NOT EXISTS types json, ADD IF NOT EXISTS stale json""",
        Literal(unique_word()),
    )
    if target.value("SELECT lsn IS NOT NULL AND stale IS NULL FROM replicate.state"):
        upgrade(source, load_state(target)).save(target)
    target.run("COMMIT")


def upgrade(source: Session, state: State) -> State:
    """The first release read no schema changes, so it may have passed some that are not sent again.

    It noted each table's files, which a rewrite changes.
    """
    state.types = source_types(source)
    for table in source_tables(source):
        known = state.tables.get(table["oid"], {})
        if known.get("files") != table["files"] or name_of(known) != name_of(table):
            state.mark_stale(table, "it may have changed unseen")
    for table in state.tables.values():
        table["computed"] = [
            column["position"] for column in table["columns"] if column["generated"] == "stored"
        ]
    return state
