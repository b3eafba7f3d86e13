"""What pgoutput does not show is found in the catalog, before --until returns."""

import json

import pytest

from soak.command import STORIES, Directory, Story
from soak.postgres import SecondDatabase
from support.chance import EFFORT
from support.command import records_in, wal2json
from support.database import Database
from support.managed import Managed
from support.move import uri_of
from support.pipe import TREE

TABLES = """CREATE TYPE mood AS ENUM ('good', 'bad'); CREATE TYPE pair AS (x int, y int);
    CREATE TABLE u (id int PRIMARY KEY, n int NOT NULL, m mood[], p pair);
    INSERT INTO u VALUES (1, 1, '{good}', '(1,2)')"""
ROW = "INSERT INTO u (id, n) SELECT max(id) + 1, 5 FROM u"

# Each is a list of transactions, with the tables that must be copied again after them.
HISTORIES = {
    "a new column": (["ALTER TABLE u ADD c int DEFAULT 7", ROW, "ALTER TABLE u ADD d text"], []),
    "a dropped column": ([ROW, "ALTER TABLE u DROP m", ROW], []),
    "renames": (["ALTER TABLE u RENAME p TO q", ROW, "ALTER TABLE u RENAME q TO r", ROW], []),
    "a new label": (["ALTER TYPE mood ADD VALUE 'so so'", "UPDATE u SET m = '{so so}'"], []),
    "a null for a while": (
        [
            "ALTER TABLE u ALTER n DROP NOT NULL; UPDATE u SET n = NULL",
            "UPDATE u SET n = 3; ALTER TABLE u ALTER n SET NOT NULL",
        ],
        [],
    ),
    "housekeeping": (
        ["VACUUM FULL u", "ANALYZE u", "TRUNCATE t", "GRANT ALL ON u TO PUBLIC", ROW],
        [],
    ),
    "swapped tables": (
        [
            "ALTER TABLE u RENAME TO x; ALTER TABLE t RENAME TO u; ALTER TABLE x RENAME TO t",
            "INSERT INTO u VALUES (2)",
        ],
        [],
    ),
    "a rewrite": (["ALTER TABLE u ALTER n TYPE int USING n + 1"], ["u"]),
    "a volatile default": ([ROW, "ALTER TABLE u ADD c float DEFAULT random()"], ["u"]),
    "a forgotten default": (["ALTER TABLE u ADD c int DEFAULT 7", "VACUUM FULL u"], ["u"]),
    "a column that is added twice": (
        ["ALTER TABLE u ADD c int DEFAULT 1", ROW, "ALTER TABLE u DROP c, ADD c int DEFAULT 2"],
        ["u"],
    ),
    "a renamed label": (["ALTER TYPE mood RENAME VALUE 'good' TO 'fine'"], ["u"]),
    "a label that is new and renamed": (
        [
            "ALTER TYPE mood ADD VALUE 'a'",
            "UPDATE u SET m = '{a}'",
            "ALTER TYPE mood RENAME VALUE 'a' TO 'b'",
        ],
        ["u"],
    ),
    "a new type whose label is passed on": (
        [
            "CREATE TYPE e AS ENUM ('a'); ALTER TABLE u ADD v e; UPDATE u SET v = 'a'",
            "ALTER TYPE e RENAME VALUE 'a' TO 'old'; ALTER TYPE e ADD VALUE 'a'",
        ],
        ["u"],
    ),
    "a renamed field": (["ALTER TYPE pair RENAME ATTRIBUTE x TO z"], ["u"]),
    "a new field": (["ALTER TYPE pair ADD ATTRIBUTE z int", "UPDATE u SET p = '(1,2,3)'"], ["u"]),
    "a table that is made again": (
        ["DROP TABLE u", "CREATE TABLE u AS TABLE t; ALTER TABLE u ADD PRIMARY KEY (id)"],
        ["u"],
    ),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_a_history_between_two_runs(managed, history):
    transactions, copied = HISTORIES[history]
    managed.app(TABLES)
    managed.run("--snapshot")
    for sql in transactions:
        managed.app(sql)
    assert managed.copies() == copied
    managed.assert_equal()
    assert managed.copies() == []
    assert records_in(managed.path) == []


def test_news_comes_with_no_row_after_it(managed):
    managed.app(TABLES)
    with managed.start("--file-age=50ms") as run:
        run.wait_until_streaming()
        managed.app("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'; DROP TABLE t")
        run.wait_until("the news", lambda: len(managed.news()) == 2)
    assert managed.news() == [("gone", "t", "dropped"), ("stale", "u", "values")]


def test_until_a_position_stops_there_if_there_is_no_news(db, managed):
    managed.run()
    managed.app("INSERT INTO t VALUES (2)")
    end = db.value("SELECT pg_current_wal_lsn()")
    managed.app("INSERT INTO t VALUES (3)")
    managed.run(f"--until={end}")
    assert managed.ids() == [2]


@pytest.mark.parametrize(
    ("change", "copied"),
    [
        (
            "CREATE TABLE tree_3 PARTITION OF tree FOR VALUES IN (3);"
            "INSERT INTO tree VALUES (3, 3)",
            ["tree_3"],
        ),
        ("DROP TABLE tree_1", []),
        ("ALTER TABLE tree DETACH PARTITION tree_1", ["tree_1"]),
        ("TRUNCATE tree_1", ["tree_1"]),
        (
            "TRUNCATE tree; ALTER TABLE tree ADD c int DEFAULT 7; INSERT INTO tree VALUES (5, 1)",
            ["tree"],
        ),
        (
            """ALTER TABLE tree DETACH PARTITION tree_1; UPDATE tree_1 SET part = 7;
               ALTER TABLE tree ATTACH PARTITION tree_1 FOR VALUES IN (7)""",
            ["tree"],
        ),
        ("DROP TABLE tree_1, tree_2", []),
    ],
    ids=["attached", "dropped", "detached", "truncated", "altered", "moved", "emptied"],
)
def test_partitions_under_their_root(managed, change, copied):
    managed.app(TREE)
    managed.run("--snapshot", "-opartition-root")
    managed.app(change)
    assert managed.copies("-opartition-root") == copied
    managed.assert_equal(partition_root=True)


@pytest.mark.parametrize(
    ("publication", "changes"),
    [
        (
            "FOR ALL TABLES",
            ["ALTER TABLE t SET UNLOGGED", "DELETE FROM t", "ALTER TABLE t SET LOGGED"],
        ),
        ("FOR ALL TABLES", ["CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)"]),
        (
            "FOR TABLE t",
            [
                "ALTER PUBLICATION p DROP TABLE t",
                "DELETE FROM t",
                "ALTER PUBLICATION p ADD TABLE t",
            ],
        ),
        (
            "FOR TABLE tree WITH (publish_via_partition_root)",
            ["UPDATE tree SET id = 9", "TRUNCATE tree_1"],
        ),
        (
            "FOR TABLE tree WITH (publish_via_partition_root)",
            [
                "CREATE TABLE x PARTITION OF tree FOR VALUES IN (3)",
                "INSERT INTO tree VALUES (3, 3)",
                "DROP TABLE x",
            ],
        ),
        pytest.param(
            "FOR TABLE t (id) WHERE (id % 2 = 0)",
            ["INSERT INTO t VALUES (2), (3)", "UPDATE t SET id = id + 11"],
            marks=pytest.mark.since(15),
        ),
        pytest.param(
            "FOR TABLES IN SCHEMA public",
            [
                "CREATE SCHEMA away; ALTER TABLE t SET SCHEMA away",
                "DELETE FROM away.t",
                "ALTER TABLE away.t SET SCHEMA public",
            ],
            marks=pytest.mark.since(15),
        ),
    ],
    ids=["unlogged", "new", "left", "root", "passing", "filter", "schema"],
)
def test_a_publication_of_someone_elses(db, managed, publication, changes):
    managed.app(TREE)
    db.run(f"CREATE PUBLICATION p {publication}")
    managed.run("--snapshot", "-opublication-names=p")
    for sql in changes:
        db.run(sql) if "PUBLICATION" in sql else managed.app(sql)
    managed.run("--snapshot", "-opublication-names=p")
    managed.assert_equal(publication_names="p")


def test_a_published_root_is_emptied_when_its_last_partition_goes(db, managed):
    flags = "--snapshot", "-opublication-names=p", "-opartition-root"
    managed.app(f"{TREE}; CREATE PUBLICATION p FOR TABLE tree")
    managed.run(*flags)
    managed.app("DROP TABLE tree_1, tree_2")
    managed.run(*flags)
    managed.mirror.read_directory(managed.path)
    assert [copy.rows for copy in managed.mirror.tables.values()] == [{}]


def test_a_table_that_gains_a_key_is_watched_until_its_updates_are_published(managed):
    flags = "--snapshot", "-opublication-names=p"
    managed.app("""CREATE TABLE log AS SELECT 1 AS id;
        CREATE PUBLICATION p FOR TABLE log WITH (publish = 'insert, truncate')""")
    managed.run(*flags)
    for sql in "UPDATE log SET id = 2; ALTER TABLE log ADD PRIMARY KEY (id)", "DELETE FROM log":
        managed.app(sql)
        assert "no publication has its updates" in managed.run(*flags)
        managed.assert_equal(publication_names="p")


def test_standard_output_gets_the_news_from_between_two_runs(managed):
    managed.app(f"{TABLES}; CREATE TABLE log AS SELECT 1 AS id")

    def news():
        lines = wal2json(*managed.arguments("--to=-", "--until=now")).stdout.splitlines()
        records = [json.loads(line) for line in lines]
        return sorted((each["action"], each["table"]) for each in records if "reason" in each)

    news()
    managed.app("DROP TABLE t; ALTER TYPE mood RENAME VALUE 'good' TO 'fine'; DELETE FROM log")
    assert news() == [("gone", "t"), ("stale", "log"), ("stale", "u")]
    managed.app("DROP TABLE log")
    assert news() == [("gone", "log")]
    assert news() == []


@pytest.mark.parametrize(
    ("encoding", "text", "expected"),
    [("WIN1252", r"\x80\x81", "€\ufffd"), ("EUC_JP", r"\xa4\xa2\xf5\xa1", "あ\ufffd")],
)
def test_text_in_another_encoding(new_db, tmp_path, command, encoding, text, expected):
    managed = Managed(new_db(f"ENCODING {encoding} LOCALE 'C'"), tmp_path / "out")
    name = expected[0]
    managed.app(f"""ALTER TABLE t RENAME body TO "{name}"; UPDATE t SET "{name}" = E'{text}';
        CREATE PUBLICATION "{name}" FOR TABLE t""")
    for number in 2, 3:
        managed.run("--snapshot", f"-opublication-names={name}")
        managed.app(f"INSERT INTO t VALUES ({number}, E'{text}')")
    rows = [each["new"] for each in records_in(managed.path) if each["action"] == "I"]
    assert rows == [{"id": 1, name: expected}, {"id": 2, name: expected}]


def test_pieces_resume_and_share_a_table(managed):
    managed.app(
        "INSERT INTO t SELECT n, repeat(E'\\t\\\\', n % 300) FROM generate_series(2, 3000) n"
    )
    with managed.start(
        "--snapshot", "--piece-size=5kB", "--copy-rate=50kB", "--file-age=50ms"
    ) as run:
        run.wait_until("some pieces", managed.ids)
    assert len(managed.ids()) < 3000
    managed.app("UPDATE t SET id = -id WHERE id % 100 = 0")
    managed.run("--snapshot", "--piece-size=5kB", "-j3")
    assert managed.text().count("snapshot_start") == 1
    managed.assert_equal()


def test_a_type_that_came_and_went_sets_no_table_aside(managed, new_db):
    target = new_db()
    flags = "--snapshot", "--to", uri_of(target)
    managed.run(*flags)
    managed.app("CREATE TYPE brief AS ENUM ('a'); ALTER TABLE t ADD v brief; UPDATE t SET v = 'a'")
    managed.app("DROP TYPE brief CASCADE; INSERT INTO t VALUES (2)")
    assert "set aside" not in managed.run(*flags)
    assert sorted(target.run("TABLE t")) == sorted(managed.db.run("TABLE t"))


def test_a_second_database_is_migrated_and_verified(managed, new_db):
    target = new_db()
    managed.app(f"{TABLES}; {TREE}; CREATE TABLE log AS SELECT 1 AS id")
    flags = "-d", managed.dsn, "-S", managed.name, "--to", uri_of(target)
    managed.run("--snapshot", *flags)
    managed.app("ALTER TABLE u ADD c int DEFAULT 7; UPDATE log SET id = 2; DROP TABLE tree_1")
    managed.run("--snapshot", *flags)
    wal2json("verify", *flags)
    assert target.run("SELECT c, log.id, (SELECT count(*) FROM tree) FROM u, log") == [(7, 2, 1)]
    target.run("UPDATE u SET n = 0")
    assert "different" in wal2json("verify", *flags, status=1).stdout


@pytest.mark.usefixtures("command")
@pytest.mark.parametrize("setting", ["lists_of_roots", "changing_options"])
def test_the_random_story_into_a_directory(new_cluster, chance, tmp_path, setting):
    directory = Directory(tmp_path / "out", chance)
    story = Story(Database(new_cluster()), chance, STORIES[setting], directory, plugin="pgoutput")
    assert story.run(EFFORT, "I")["I"] > 0


@pytest.mark.usefixtures("command")
def test_the_random_story_into_a_second_database(new_cluster, chance):
    target = SecondDatabase(Database(new_cluster()))
    story = Story(Database(new_cluster()), chance, STORIES["plain"], target, plugin="pgoutput")
    assert story.run(EFFORT)["rows"] > 0
