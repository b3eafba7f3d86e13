"""The wal2json command on a server where it has no more rights than a managed service gives."""

from support.command import records_in, wal2json
from support.database import Slot
from support.mirror import Mirror
from support.pipe import Pipe

PUBLISHED = "SELECT tablename, split_part(pubname, '_', 2) FROM pg_publication_tables"


class Managed(Pipe):
    """A Pipe through pgoutput, as a role with REPLICATION that owns the database and its tables.

    `app` runs SQL as that role. Only the tests' comparisons use the extension.
    """

    def __init__(self, db, path):
        super().__init__(db, path)
        self.role = self.name = f"{db.name}_owner"
        self.slot = Slot(db, self.name)
        self.dsn = f"{db.dsn} user={self.role}"
        self.mirror = Mirror(db.session, news_comes_late=True)
        db.run(f"""CREATE ROLE {self.role} LOGIN REPLICATION; ALTER TABLE t OWNER TO {self.role};
            ALTER DATABASE {db.name} OWNER TO {self.role};
            ALTER SCHEMA public OWNER TO {self.role}""")
        self.app = self.connect().run

    def connect(self):
        session = self.db.connect()
        session.run(f"SET ROLE {self.role}")
        return session

    def flags(self):
        return "-d", self.dsn, "-S", self.name, "--to", self.path

    def arguments(self, *more):
        return "stream", *self.flags(), "--create", "--plugin=pgoutput", *more

    def check(self, *more, **how):
        return wal2json("check", *self.flags(), "--plugin=pgoutput", *more, **how).stdout

    def published(self):
        """Each table's publication: changes or inserts."""
        return dict(self.db.run(PUBLISHED))

    def news(self):
        """The action, the table and the reason of each stale and gone."""
        records = [each for each in records_in(self.path) if each["action"] in ("stale", "gone")]
        return [(each["action"], each["table"], each["reason"]) for each in records]

    def assert_equal(self, **options):
        """Takes the files away, and remembers their rows for the next call."""
        self.mirror.options |= options
        self.mirror.read_directory(self.path)
        assert self.mirror.differences() == []
