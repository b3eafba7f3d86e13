"""A consumer that reads only the stream follows random DDL. scripts/soak runs this for longer."""

import pytest

from soak.schema_changes import SETTINGS, History, HistoryByDefault, HistoryInFormat2
from support.chance import EFFORT
from support.database import Database


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", [History, HistoryByDefault, HistoryInFormat2])
def test_a_copy_follows_random_migrations(db, chance, kind, setting):
    counts = kind(db, chance, SETTINGS[setting]).run(9 * EFFORT)
    print(counts)
    assert counts["I"] > 0


def test_a_copy_follows_random_migrations_across_crashes(new_cluster, chance):
    history = History(Database(new_cluster()), chance, SETTINGS["lists_of_roots"])
    history.run(3 * EFFORT, crashes=True)
    history.crash()
    assert history.run(3)["R"] > 0
