"""A walsender's memory, in bytes as the server counts them."""

import itertools

import pytest

from support.memory import plugin_memory, process_memory
from support.stream import Stream

pytestmark = pytest.mark.since(14)  # for pg_log_backend_memory_contexts

DETAILS = dict.fromkeys(["include_pk", "include_default", "include_type_oids"], True)
FORMATS = [{"format_version": 1} | DETAILS, {"format_version": 2} | DETAILS, {"format_version": 3}]
each_format = pytest.mark.parametrize("options", FORMATS, ids=["format_1", "format_2", "format_3"])

TYPES = ["int", "bigint", "text", "varchar(40)", "numeric(12, 2)", "timestamptz", "boolean"]
TYPES += ["jsonb", "text[]", "interval"]
COLUMNS = ", ".join(f"a_column_{number} {kind}" for number, kind in enumerate((TYPES * 2)[1:]))


def add_tables(db, numbers, are_alike):
    for number in numbers:
        columns = COLUMNS if are_alike else COLUMNS.replace("a_column", f"column_{number}")
        db.run(f"CREATE TABLE t{number} (id int PRIMARY KEY DEFAULT 1, {columns})")
        db.run(f"INSERT INTO t{number} DEFAULT VALUES")


def drop_tables(db, numbers):
    db.run(f"DROP TABLE {', '.join(f't{number}' for number in numbers)}")


@pytest.mark.parametrize(
    "options",
    [
        {"format_version": 1, "write_in_chunks": True},
        {"format_version": 1, "split_size": "1kB"},
        {"format_version": 2, "batch_size": "1kB"},
        {"format_version": 3},
        {"format_version": 3, "stream_changes": True},
    ],
    ids=lambda options: "-".join([str(options["format_version"]), *list(options)[1:]]),
)
def test_memory_is_flat_in_rows(db, options):
    db.run(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    db.run("CREATE TABLE t (id int PRIMARY KEY, span interval, tags text[], doc jsonb, body text)")
    db.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")

    def write(rows):
        """Values for the server to print, compressed ones, and TOAST that an update leaves."""
        db.run(f"""
            INSERT INTO t
            SELECT n, '1 day', '{{a, b}}', to_jsonb(repeat('x', CASE n % 20 WHEN 0 THEN 3000 END)),
                   repeat('y', CASE n % 50 WHEN 0 THEN 3000 ELSE 200 END)
            FROM generate_series(1, {rows}) n;
            UPDATE t SET span = '2 days';
            TRUNCATE t""")

    with Stream(db.create_slot(), **options) as stream:
        write(1000)
        small = len(stream.messages())
        plugin, process = plugin_memory(stream), process_memory(stream)

        write(10_000)
        messages = iter(stream)
        # The walsender is now stuck on a full socket, well inside the transaction.
        assert len(list(itertools.islice(messages, 5 * small))) == 5 * small
        assert plugin_memory(stream) <= plugin + 16_384
        assert list(messages)
        assert plugin_memory(stream) <= plugin + 16_384
        assert process_memory(stream) <= process + 131_072  # 8 bytes for each change would show


@each_format
@pytest.mark.parametrize(("are_alike", "most"), [(True, 2000), (False, 8000)])
def test_a_table_of_20_columns_takes_little_until_it_is_dropped(db, options, are_alike, most):
    tables = range(1, 151)
    with Stream(db.create_slot(), **options) as stream:
        add_tables(db, [0], are_alike)
        stream.messages()
        with_one = plugin_memory(stream, in_use=True)

        add_tables(db, tables, are_alike)
        stream.messages()
        for_each = (plugin_memory(stream, in_use=True) - with_one) / len(tables)
        print(f"{for_each:.0f} bytes for each table")
        assert 500 < for_each < most

        drop_tables(db, tables)
        db.run("INSERT INTO t0 VALUES (2)")
        stream.messages()
        # Hash tables keep their room for the next tables.
        assert (plugin_memory(stream, in_use=True) - with_one) / len(tables) < for_each / 4


PINNING = [{"filter_columns": "*.*.id"}, {"filter_columns": "*.*.id", "withheld_names": ""}]


@pytest.mark.parametrize("options", FORMATS + PINNING, ids=["1", "2", "3", "guarded", "pinned"])
def test_tables_that_come_and_go_leave_nothing(db, options):
    def churn(numbers):
        for number in numbers:
            db.run(f"CREATE TABLE t{number} (id int); INSERT INTO t{number} VALUES (1)")
            drop_tables(db, [number])
        assert len(stream.messages()) >= len(numbers)
        return plugin_memory(stream)

    with Stream(db.create_slot(), **options) as stream:
        assert churn(range(200)) + 8192 >= churn(range(200, 800))
