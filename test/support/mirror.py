"""Tables rebuilt from what the wal2json command has written, snapshots included."""

from support.command import finished_files, lines_in
from support.format3_schema import parse_records
from support.model_consumer import Copy, ModelConsumer, name_in


class Mirror(ModelConsumer):
    """A change that is repeated or missing fails at once, or makes a row differ.

    With `news_comes_late`, a change may miss its row for as long as a `stale` or a copy follows.
    """

    def __init__(self, session, news_comes_late=False, **options):
        super().__init__(session, **options)
        self.news_comes_late = news_comes_late
        self.messages = []
        self._unfinished = set()  # the OIDs of the table and the partition of each such copy

    def _apply(self, record):
        copy_of = record.get("oid"), record.get("partition", {}).get("oid")
        match record["action"]:
            case "M":
                self.messages.append(record["content"])
            case "snapshot_start":
                self._discard(record, copy_of)
                self._unfinished.add(copy_of)
            case "snapshot_stop":
                self._unfinished.remove(copy_of)
            case "stale" if record["oid"] not in self.tables and record["reason"] == "set_aside":
                return
            case "gone":
                self._forget_copies_of(record["oid"])
            case "C" if self.news_comes_late:
                self._changed.clear()
        super()._apply(record)

    def _discard(self, start, copy_of):
        oid = start["oid"]
        missed = oid in self.tables and self.tables[oid].missed
        assert not missed or self.news_comes_late, missed
        self.counts["copies started over"] += copy_of in self._unfinished
        if "partition" not in start:
            self.tables.pop(oid, None)
            self._forget_copies_of(oid)
        elif oid in self.tables:
            self._discard_partition(self.tables[oid], start["condition"])
            assert not self.tables[oid].is_stale, "its table is stale, or its condition fails"

    def _forget_copies_of(self, oid):
        self._unfinished = {copy for copy in self._unfinished if copy[0] != oid}

    def differences(self):
        stale = [f"{oid} is stale" for oid, copy in self.tables.items() if copy.is_stale]
        unfinished = [f"the copy of {copy} is unfinished" for copy in self._unfinished]
        return stale + unfinished + super().differences()

    def read_directory(self, directory):
        """Takes the finished files away, as a user may."""
        for file in finished_files(directory):
            records = parse_records(lines_in(file))
            check_stands_alone(records)
            self.apply(records)
            self.counts["files"] += 1
            file.unlink()


def check_stands_alone(records):
    """A file has whole transactions, and describes each table that it has rows of."""
    ends = "".join(record["action"] for record in records if record["action"] in "BC")
    assert ends == "BC" * (len(ends) // 2), "a file has part of a transaction"
    described = set()
    for record in records:
        if record["action"] == "R":
            described.add(name_in(record))
        elif record["action"] in "IUD":
            assert name_in(record) in described, f"its file has no description for {record}"


def merged(mirrors, session, **options):
    """One mirror out of several that each have some of the rows, as Kafka's partitions do."""
    whole = Mirror(session, **options)
    for mirror in mirrors:
        whole.counts += mirror.counts
        whole.messages += mirror.messages
        whole._unfinished |= mirror._unfinished
        for oid, part in mirror.tables.items():
            copy = whole.tables.setdefault(oid, Copy(part.description))
            assert name_in(copy.description) == name_in(part.description), "it is in two topics"
            copy.is_stale |= part.is_stale
            copy.set_rows([*copy.rows.values(), *part.rows.values()])
    return whole
