"""MeltanoLabs' Singer tap-postgres in log-based mode. A run reads until it is idle, and ends."""

import json
import subprocess

import pytest

import story
from programs import INSTALLED

TAP = INSTALLED / "python/bin/tap-postgres"


def as_singer_has_it(changes):
    """Singer does not tell an update from an insert."""
    return [("D" if action == "D" else "upsert", row) for action, row in changes]


def change(record):
    row = {name: value for name, value in record.items() if not name.startswith("_sdc_")}
    return "D" if record["_sdc_deleted_at"] else "upsert", row


@pytest.mark.parametrize("single_connection", [False, True], ids=["per_table", "shared"])
def test_tap_postgres(db, start, tmp_path, single_connection):
    db.run(story.TABLE)
    config, catalog, state = (tmp_path / f"{name}.json" for name in ("config", "catalog", "state"))
    settings = {
        "host": "127.0.0.1",
        "port": db.cluster.port,
        "user": "postgres",
        "password": "unused",
        "database": db.name,
        "filter_schemas": ["public"],
        "replication_slot_name": db.create_slot().name,
        "replication_idle_exit_seconds": 1,
        "log_based_single_connection": single_connection,
        "auto_bootstrap_log_based": False,
    }
    config.write_text(json.dumps(settings))
    state.write_text("{}")

    def select_all_columns():
        discovery = subprocess.check_output([TAP, "--config", config, "--discover"])
        (stream,) = json.loads(discovery)["streams"]
        stream.update(replication_method="LOG_BASED", replication_key="_sdc_lsn")
        for entry in stream["metadata"]:
            entry["metadata"]["selected"] = True
        catalog.write_text(json.dumps({"streams": [stream]}))

    def run_tap():
        tap = start(TAP, "--config", config, "--catalog", catalog, "--state", state)
        assert tap.wait() == 0
        for message in tap.documents():
            if message["type"] == "STATE":
                state.write_text(json.dumps(message["value"]))
            elif message["type"] == "RECORD":
                yield change(message["record"])

    def sync(count):
        """On a slow machine a run may end early, and the next carries on from its bookmark."""
        select_all_columns()
        changes = []
        for _ in range(5):
            changes += run_tap()
            if len(changes) >= count:
                break
        return changes

    story.BEFORE_RESTART.write(db)
    expected = as_singer_has_it(story.BEFORE_RESTART.changes)
    assert sync(len(expected)) == expected

    story.restart(db)
    story.WHILE_AWAY.write(db)
    story.SCHEMA_CHANGE.write(db)
    expected = as_singer_has_it(story.AFTER_RESTART)
    assert sync(len(expected)) == expected
