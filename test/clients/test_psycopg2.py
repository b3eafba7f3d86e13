"""psycopg2's replication cursor."""

import json

import psycopg2
import pytest
from psycopg2.extras import LogicalReplicationConnection

import story
from formats import changes_in, committed
from programs import uri
from support.wait import wait_until


class Reader:
    """Stands where story.follow expects a program, and reads whenever it is asked for changes."""

    wait_until = staticmethod(wait_until)

    def __init__(self, slot, version, position):
        self.version = version
        self.position = position
        self._messages = []
        connection = psycopg2.connect(
            uri(slot.database), connection_factory=LogicalReplicationConnection
        )
        self._cursor = connection.cursor()
        self._cursor.start_replication(
            slot.name,
            start_lsn=position,
            decode=True,
            options={"format-version": version, "include-lsn": True},
        )

    def changes(self):
        while not self._cursor.closed and (message := self._cursor.read_message()):
            self._messages.append(json.loads(message.payload))
        if whole := committed(self._messages, self.version):
            self.position = whole[-1]["nextlsn"]
        return changes_in(whole, self.version)

    def close(self):
        self._cursor.connection.close()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_psycopg2(db, version):
    db.run(story.TABLE)
    slot = db.create_slot()

    def resume(previous):
        return Reader(slot, version, previous.position if previous else 0)

    story.follow(db, resume, Reader.changes, Reader.close)
