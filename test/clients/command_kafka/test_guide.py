"""The guide to Kafka works as it is written."""

from support.guides import follow_guide


def test_the_guide(db, broker, tmp_path):
    follow_guide("kafka.md", db.cluster, tmp_path, {"localhost:9092": broker.address})
