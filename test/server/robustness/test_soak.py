"""One round of the soak in each of its forms. scripts/soak runs it for longer."""

import pytest

from soak import snapshots
from soak.soak import soak
from support.chance import SEED


def one_round(**options):
    return soak(seed=SEED, seconds=0, rate=20_000, pace=12, **options)


@pytest.mark.parametrize("batch_size", [None, "4kB"])
def test_committed_transactions_survive_kills(batch_size):
    counts = one_round(batch_size=batch_size)
    assert 0 < counts["commits"] < counts["transactions"]


@pytest.mark.since(14)
def test_reassembled_transactions_survive_kills():
    counts = one_round(in_progress=True, batch_size="4kB")
    assert counts["stream_start"] > 0
    assert counts["commit_prepared"] > 0


def test_a_copy_made_of_snapshots_and_the_stream_survives_kills():
    assert snapshots.soak(seed=SEED, seconds=0)["snapshots"] >= 3
