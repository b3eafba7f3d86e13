#!/usr/bin/env python3
"""Keeps the tables of a second database equal to those of the first, with wal2json's format 3.

    pg_dump --schema-only "$SOURCE" | psql "$TARGET"
    examples/replicate.py "$SOURCE" "$TARGET"

The first run copies the rows that exist. It may be killed at any moment: the next run carries on.
It follows new, renamed, altered, rewritten and dropped tables and their types, and copies a table
again when the stream says that it is stale. It copies with wal2json_snapshot if the source has the
extension wal2json, and otherwise under a temporary slot.

Sequences, materialized views, defaults, partitions, and indexes and constraints other than the
primary key and NOT NULL are not followed.

It connects to both as a superuser. The target's schema "replicate" holds the position, and the name
of the source's slot. Drop that slot when you stop for good: it keeps WAL from being removed.
"""

import argparse
import contextlib
import logging
import math
import select
import sys
import time
from dataclasses import dataclass, field

import psycopg2
from psycopg2 import errors
from psycopg2.sql import Literal

from replication.applier import Applier, Misfit
from replication.copies import OPTIONS, Copier, Overtaken, extension_schema
from replication.session import (
    CannotFollow,
    Session,
    connect_to_source,
    connect_to_target,
    parse,
    parse_lsn,
)
from replication.state import State, load_state, set_up_state


@dataclass
class Replicator:
    """Copies and streams by turns: a stream takes tokens only at its start."""

    source: Session
    target: Session
    absent: set[str] = field(default_factory=set)  # stale tables whose gone record is to come

    def run(self) -> None:
        while True:
            state = load_state(self.target)
            try:
                self.take_turn(state)
            except (Overtaken, errors.DeadlockDetected):
                self.target.run("ROLLBACK")
            except Misfit as misfit:
                self.target.run("ROLLBACK")
                state = load_state(self.target)
                state.mark_stale(misfit.table, misfit.reason)
                state.save(self.target)

    def take_turn(self, state: State) -> None:
        copier = Copier(self.source, self.target, state)
        if not state.lsn:
            copier.copy_all()
        elif not (due := self.due(state)):
            self.stream(state)
        elif schema := extension_schema(self.source):
            self.absent |= {oid for oid in sorted(due) if not copier.copy_with_token(schema, oid)}
        else:
            export = copier.export_stale(due)
            self.stream(state, export.position)
            copier.load_export(export)

    def due(self, state: State) -> set[str]:
        self.absent &= state.stale
        return state.stale - self.absent

    def stream(self, state: State, end: float = math.inf) -> None:
        """Applies transactions up to a position, or with none, until a table is stale."""
        applier = Applier(self.source, self.target, state)
        with contextlib.closing(self.start_stream(state)) as sender:
            cursor = sender.cursor
            while applier.in_transaction or end < math.inf or not self.due(state):
                message = cursor.read_message()
                if not message:
                    if not applier.in_transaction and cursor.wal_end >= end:  # of a keepalive
                        return
                    select.select([cursor], [], [], 1)
                    continue
                for line in message.payload.split("\n"):
                    record = parse(line)
                    if record["action"] == "B" and parse_lsn(record["lsn"]) >= end:
                        return
                    applier.apply(record, line)
                    if record["action"] == "C":
                        cursor.send_feedback(flush_lsn=parse_lsn(record["nextlsn"]))

    def start_stream(self, state: State) -> Session:
        busy = "SELECT FROM pg_replication_slots WHERE slot_name = {} AND active"
        while self.source.run(busy, Literal(state.slot)):
            time.sleep(0.02)  # until the server notices that the last reader has gone
        options = {**OPTIONS, "batch-size": "64kB"}
        if tokens := state.tokens():
            options["after-snapshot"] = ",".join(tokens)
        sender = connect_to_source(self.source.dsn, replication=True)
        # One statement in the target can take any time. TCP tells the server if we are gone.
        sender.run("SET wal_sender_timeout = 0; SET tcp_keepalives_idle = 60")
        sender.cursor.start_replication(
            state.slot, start_lsn=state.lsn, options=options, decode=True
        )
        return sender


def replicate(source_dsn: str, target_dsn: str) -> None:
    source, target = connect_to_source(source_dsn), connect_to_target(target_dsn)
    # A run that was killed may still be committing.
    target.run("SELECT pg_advisory_lock(hashtext('replicate'))")
    set_up_state(source, target)
    Replicator(source, target).run()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", help="connection string of the database to follow")
    parser.add_argument("target", help="connection string of one with the same tables, empty")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        replicate(arguments.source, arguments.target)
    except CannotFollow as error:
        sys.exit(f"cannot follow the source: {error}")
    except psycopg2.Error as error:
        sys.exit(f"stopped: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
