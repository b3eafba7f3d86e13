"""A URL as the destination of the command's random story. Its receiver drops repeats."""

from soak.command import Destination, journal_state
from support.format3_schema import parse_records
from support.mirror import Mirror


class Webhook(Destination):
    def __init__(self, receiver, folder, chance):
        self.receiver, self.folder, self.chance = receiver, folder, chance
        self.faults = [self.receiver_fails]

    def flags(self):
        size = self.chance.pick(1, 7, 10000)
        return ["--to", self.receiver.url, "--state", self.folder, f"--batch-records={size}"]

    def receiver_fails(self, story):
        failures = (503, {}, b""), None, "lose the reply"
        self.receiver.answers.extend(self.chance.sample(failures, 3))
        story.work()

    def state(self):
        return journal_state(
            file.read_bytes() for file in sorted(self.folder.glob(".wal2json/*.json"))
        )

    def rebuild(self, session, options):
        """Calls have no ends of transactions, by which a missing row could be judged sooner."""
        assert [*self.receiver.records] == sorted(self.receiver.records)
        lines = [line.replace(f',"id":"{id}"', "", 1) for id, line in self.receiver.records.items()]
        mirror = Mirror(session, self.news_comes_late, **options)
        mirror.apply(parse_records(lines))
        return mirror
