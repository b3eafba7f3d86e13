"""Rows and their changes."""

import pytest

from support.command import wal2json

LARGE = "(SELECT string_agg(md5(g || '{}'), '') FROM generate_series(1, 200) g)"


@pytest.fixture
def filled(lake):
    lake.db.run("""CREATE TABLE t (id int PRIMARY KEY, n int, body text);
        INSERT INTO t SELECT g, 0, 'row ' || g FROM generate_series(1, 1000) g""")
    assert "copied t: 1000 rows" in lake.run()
    lake.assert_equal()


@pytest.mark.usefixtures("filled")
def test_a_small_change_writes_a_vector_and_its_own_rows(lake):
    assert lake.features("t") == []
    lake.follow("UPDATE t SET n = 1 WHERE id = 7; DELETE FROM t WHERE id = 8")
    first, second = lake.commits("t")
    kept, new = sorted(second["add"], key=lambda add: "deletionVector" not in add)
    assert (kept["path"], kept["deletionVector"]["cardinality"]) == (first["add"][0]["path"], 2)
    assert '"numRecords":1,' in new["stats"]
    assert second["txn"][0]["version"] > first["txn"][0]["version"]
    assert lake.features("t") == ["deletionVectors"]


@pytest.mark.usefixtures("filled")
@pytest.mark.parametrize(
    "history",
    [
        "UPDATE t SET n = n + 1; UPDATE t SET n = n + 1 WHERE id < 10; DELETE FROM t WHERE id = 1",
        "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 5);"
        " UPDATE t SET id = -1 WHERE id = 1",
        "INSERT INTO t VALUES (0); TRUNCATE t; INSERT INTO t VALUES (1), (2);"
        " DELETE FROM t WHERE id = 2",
        "DELETE FROM t",
        "TRUNCATE t",
        "ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET id = id + 5000 WHERE id % 7 = 0",
        """ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE,
        REPLICA IDENTITY FULL;
           UPDATE t SET id = id + 1""",
    ],
)
def test_a_history(lake, history):
    lake.follow(history)
    lake.follow("UPDATE t SET n = 9 WHERE id % 2 = 0")


@pytest.mark.usefixtures("filled")
def test_a_quiet_table_gets_no_commit(lake):
    lake.follow("CREATE TABLE busy (id int PRIMARY KEY); INSERT INTO busy VALUES (1)")
    lake.follow("INSERT INTO t VALUES (0); DELETE FROM t WHERE id = 0; COMMENT ON TABLE t IS 'a'")
    assert len(lake.commits("t")) == 1


def test_an_unchanged_large_value_comes_from_the_earlier_version(lake):
    lake.db.run(f"""CREATE TABLE t (id text PRIMARY KEY, n int, a text, b jsonb);
        INSERT INTO t SELECT g, 0, g || {LARGE.format("a")}, to_jsonb(g || {LARGE.format("b")})
        FROM generate_series(1, 3000) g""")
    lake.run()
    lake.follow(f"""UPDATE t SET n = 1 WHERE id LIKE '%1';
        UPDATE t SET id = id || 'x' WHERE id LIKE '1%';
        UPDATE t SET a = {LARGE.format("c")} WHERE id LIKE '2%';
        UPDATE t SET n = 2 WHERE id LIKE '22%';
        INSERT INTO t VALUES ('new', 0, {LARGE.format("d")});
        UPDATE t SET n = 3 WHERE id = 'new'""")
    lake.follow("ALTER TABLE t RENAME a TO c; UPDATE t SET n = 4")


def test_a_table_with_no_key_keeps_its_duplicates(lake):
    lake.db.run("""CREATE TABLE t (a float8, b text, c timestamptz);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT g % 3 * 1e23, nullif(repeat('x', g % 2 * 300), ''), 'infinity'
        FROM generate_series(1, 60) g""")
    lake.run()
    one = "ctid = (SELECT min(ctid::text)::tid FROM t)"
    lake.follow(f"DELETE FROM t WHERE {one}; UPDATE t SET a = 'NaN' WHERE {one}")
    lake.follow("ALTER TABLE t ADD d int DEFAULT 1; DELETE FROM t WHERE a = 'NaN' OR a = 1e23")


def test_a_table_with_no_identity_is_copied_again(lake):
    lake.db.run("CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2)")
    lake.run()
    lake.db.run("DELETE FROM t WHERE a = 1")
    assert "copied t: 1 row" in lake.run()
    lake.assert_equal()


def test_a_transaction_that_is_larger_than_memory_is_one_commit(lake):
    lake.db.run("CREATE TABLE t (id int PRIMARY KEY, body text)")
    lake.run()
    lake.db.run("""INSERT INTO t SELECT g, repeat('x', 1000) FROM generate_series(1, 30000) g;
        UPDATE t SET body = body || id WHERE id % 2 = 0; DELETE FROM t WHERE id % 5 = 0""")
    lake.run("--file-size=1MB")
    assert [commit["commitInfo"][0]["operation"] for commit in lake.commits("t")].count(
        "WRITE"
    ) == 2
    lake.assert_equal()


@pytest.mark.usefixtures("filled")
def test_a_copy_is_seen_only_when_it_is_whole_and_survives_a_kill(lake):
    lake.db.run(
        "ALTER TABLE t REPLICA IDENTITY NOTHING; UPDATE t SET n = 1;"
        "ALTER TABLE t REPLICA IDENTITY DEFAULT"
    )
    with lake.start("--piece-size=1kB", "--copy-rate=20kB") as run:
        run.wait_until("a part", lambda: 100 < lake.status()["t"]["rows_copied"] < 1000)
    assert {row["n"] for row in lake.rows("t")} == {0}
    lake.db.run("DELETE FROM t WHERE id IN (1, 1000)")
    lake.run()
    assert len([commit for commit in lake.commits("t") if commit["txn"]]) == 2
    lake.assert_equal()


@pytest.mark.usefixtures("filled")
def test_recopy_and_status(lake):
    wal2json("recopy", *lake.flags(), "t")
    assert "copied t" in lake.run()
    assert lake.status()["t"]["state"] == "live"
    lake.assert_equal()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to=-"], "needs a folder or S3"),
        (["--to=kafka://localhost:1/a"], "needs a folder or S3"),
        (["--compress"], "always compressed"),
        (["--retain=soon"], "could not read --retain"),
        (["--retain=1d", "--format=3"], "--retain is for --format delta"),
        (["-omax-value-size=10"], "would leave values out"),
        (["--to=s3://"], "s3://BUCKET/PREFIX"),
        (["--to=s3://host:9000/bucket"], "AWS_ENDPOINT_URL"),
        (["--to=s3://bucket/a/../b"], "s3://BUCKET/PREFIX"),
    ],
)
def test_a_wrong_command_line(lake, flags, message):
    assert message in lake.run(*flags, status=2)


@pytest.mark.usefixtures("filled")
def test_files_of_json_and_a_lake_do_not_mix(lake, tmp_path):
    assert "Add --format delta" in lake.run("--format=3", status=1)
    other = "--slot=other", f"--to={tmp_path}/files"
    lake.run("--format=3", *other)
    assert "has files of JSON" in lake.run(*other, status=1)


@pytest.mark.usefixtures("filled")
def test_others_get_no_access(lake):
    top = lake.path("t").parents[1]
    assert {path.stat().st_mode & 0o077 for path in [top, *top.rglob("*")]} == {0}
