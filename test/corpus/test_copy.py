"""A consumer of include-schema-changes follows PostgreSQL's own regression suite."""

import pytest

from support.format3_schema import parse_record
from support.model_consumer import ModelConsumer

LEAST_TABLES = 200


@pytest.mark.parametrize("options", [{}, {"partition_root": True}], ids=["plain", "by_root"])
def test_a_copy_ends_equal(corpus, options):
    consumer = ModelConsumer(corpus.database.connect(), **options)
    messages = corpus.messages(**consumer.options)
    consumer.apply(parse_record(message.data.decode()) for message in messages)

    consumer.session.run("CREATE EXTENSION IF NOT EXISTS wal2json")
    assert consumer.copy_stale_tables()
    print(f"{len(consumer.tables)} tables at the end:", dict(sorted(consumer.counts.items())))
    differences = consumer.differences()
    assert not differences, "\n".join(difference[:1000] for difference in differences)
    assert len(consumer.tables) > LEAST_TABLES
