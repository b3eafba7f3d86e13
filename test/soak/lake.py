"""Delta tables as the destination of the command's random story."""

import collections
import contextlib
from pathlib import Path

from soak.command import CurrentRows, Directory, journal_state
from support.command import wal2json
from support.lake import Lake


class DeltaTables(CurrentRows):
    disk_full = Directory.disk_full

    def __init__(self, place, chance, readers, s3=None):
        self.place, self.chance, self.readers, self.s3 = str(place), chance, readers, s3
        self.faults = [] if s3 else [self.disk_full]
        self.where = []

    def flags(self):
        age, size = self.chance.pick("10ms", "100ms", "10s"), self.chance.pick("1kB", "1MB")
        retention = self.chance.pick("1s", "7d")
        return [
            "--format=delta",
            "--to",
            self.place,
            "--file-age",
            age,
            "--file-size",
            size,
            "--retain",
            retention,
        ]

    def run_to_end(self, arguments):
        self.where = arguments[1:8]
        return super().run_to_end(arguments)

    def journal(self):
        folder = self.place.removeprefix("s3://") + "/.wal2json"
        if self.s3:
            return self.s3.contents(folder, ".json")
        return [file.read_bytes() for file in sorted(Path(folder).glob("*.json"))]

    def state(self):
        return journal_state(self.journal())

    def check(self, database, options):
        """Has the readers compare the rows, and `verify` agree."""
        rows = Lake(database, self.place, self.readers).compare(**options)
        verdict = wal2json("verify", *self.where, status=None)
        assert verdict.returncode == 0, verdict.stdout + verdict.stderr
        return [], collections.Counter(rows=rows)


@contextlib.contextmanager
def lakes(folder, in_s3):
    """Gives a function that makes an empty destination."""
    from support.delta_readers import READERS  # only this form needs them
    from support.s3 import BUCKET, running_s3

    with running_s3(folder) if in_s3 else contextlib.nullcontext() as s3:
        top = f"s3://{BUCKET}" if in_s3 else Path(folder)
        yield lambda name, chance: DeltaTables(f"{top}/{name}", chance, READERS, s3)
