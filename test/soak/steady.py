"""One wal2json process follows random migrations for a whole run, and its memory must stay flat."""

import signal
import statistics
import time

from soak.command import STORIES, Story, destinations
from support.chance import Chance
from support.cluster import Cluster
from support.database import Database
from support.memory import process_status

# The first third of a run fills caches and buffers, so the last is held against the second.
MOST_GROWTH = 1.15


def sample_memory(story, seconds):
    """The kilobytes that only the command has resident, at each second."""
    story.keep_reader_running()
    reader, samples, start = story.reader, [], time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        story.work()
        assert reader.process.poll() is None, reader.messages
        if elapsed > len(samples):
            story.migrations.shift_weights()
            samples.append(process_status(reader.process.pid, "RssAnon") // 1024)
    return samples


def soak(kind, *, plugin, seed, seconds):
    with Cluster() as cluster, destinations(kind) as make_destination:
        database, chance = Database(cluster), Chance(0, seed)
        destination = make_destination(database.name, chance)
        story = Story(database, chance, chance.choice([*STORIES.values()]), destination, (), plugin)
        try:
            story.set_up()
            samples = sample_memory(story, seconds)
            story.check()
        finally:
            story.end_reader(signal.SIGKILL)
    third = len(samples) // 3
    middle, end = map(statistics.median_low, (samples[third:-third], samples[-third:]))
    assert end <= middle * MOST_GROWTH, f"the memory has grown from {middle:,} to {end:,} kB"
    memory = {"kB in the middle": middle, "kB at the end": end, "kB at most": max(samples)}
    return dict(sorted((story.counts + story.stored_counts).items())) | memory
