"""TLS, SASL and ACLs, with the settings and the rights that docs/command/kafka.md gives."""

import ctypes
import re
from pathlib import Path

import confluent_kafka
import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from pipe import PERMANENT, results
from security import PASSWORD, USER, grant
from support.cluster import ROOT
from support.pages import examples

PAGE = ROOT / "docs/command/kafka.md"


def error_in(messages):
    return re.search("^wal2json: error: .*", messages, re.MULTILINE)[0]


def documented_rights(kind):
    row = re.search(rf"^\| `{kind}` \|[^|]*\|([^|]*)\|$", PAGE.read_text(), re.MULTILINE)
    return re.findall(r"`(\w+)`", row[1])


def grant_documented_rights(pipe, but=()):
    """`but` has kinds of resource, or rights on topics."""
    for kind, start in ("Topic", pipe.prefix), ("TransactionalId", f"wal2json-{pipe.prefix}"):
        if kind not in but:
            rights = set(documented_rights(kind)) - (set(but) if kind == "Topic" else set())
            grant(pipe.broker, kind, start, *rights)


@pytest.fixture
def log_in(pipe, security, tmp_path):
    """Has the pipe use the page's example for a protocol."""
    pipe.prefix += "-secure"  # so that no other test's rights cover it

    def use_example(protocol="SASL_SSL"):
        [example] = [each for each in examples(PAGE) if f"protocol={protocol}\n" in each.code]
        file = tmp_path / "kafka.properties"
        file.write_text(example.code.replace("/etc/wal2json", str(security.folder)))
        pipe.address = (security.tls if protocol == "SSL" else security.sasl).address
        pipe.always += ["--kafka-config", file]

    return use_example


@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL"])
def test_a_copy_and_a_restart(pipe, log_in, protocol):
    log_in(protocol)
    grant_documented_rights(pipe)
    pipe.insert(1, 9)
    messages = pipe.run()
    pipe.insert(10, 20)
    messages += pipe.run()
    assert "warning" not in messages
    assert pipe.ids() == [*range(1, 21)]


def test_scram_works_with_the_librdkafka_that_is_hinted_at(pipe, broker, log_in, tmp_path):
    how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    password = UserScramCredentialUpsertion(USER, how, PASSWORD.encode())
    results(broker.admin().alter_user_scram_credentials([password]))
    log_in()
    grant_documented_rights(pipe)
    pipe.always += ["-X", "sasl.mechanism=SCRAM-SHA-512"]
    pipe.insert(1, 9)
    if ctypes.CDLL("librdkafka.so.1").rd_kafka_version() < 0x020601FF:
        assert "needs librdkafka 2.6.1" in pipe.run(status=PERMANENT)
    [newer] = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
    (tmp_path / "librdkafka.so.1").symlink_to(newer)
    pipe.run(LD_LIBRARY_PATH=str(tmp_path))
    pipe.assert_equal()


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("sasl.password=mistyped", "Authentication failed"),
        ("sasl.mechanism=SCRAM-SHA-256", "mechanism"),
        ("ssl.ca.location={}/other-ca.pem", "certificate verify failed"),
    ],
)
def test_a_mistake_is_named_and_lasting(db, pipe, security, log_in, setting, complaint):
    log_in()
    messages = pipe.run("-X", setting.format(security.folder), status=PERMANENT)
    assert complaint in error_in(messages)
    assert "mistyped" not in messages
    assert PASSWORD not in messages
    assert db.column("SELECT slot_name FROM pg_replication_slots") == []


@pytest.mark.parametrize("missing", ["Topic", "Create", "Read", "Write", "TransactionalId"])
def test_a_missing_right_is_a_lasting_fault(pipe, log_in, missing):
    log_in()
    grant_documented_rights(pipe, but=[missing])
    pipe.insert(1, 9)
    assert "authoriz" in error_in(pipe.run(status=PERMANENT)).lower()
    grant_documented_rights(pipe)
    pipe.run()
    pipe.assert_equal()


def test_topics_that_exist_need_no_right_to_create(pipe, log_in):
    log_in()
    grant_documented_rights(pipe, but=["Create"])
    pipe.create_topic(pipe.state_topic, 1, {"cleanup.policy": "compact"})
    assert "or create that one yourself" in pipe.run(status=PERMANENT)
    pipe.create_topic(pipe.topic)
    pipe.insert(1, 9)
    pipe.run()
    pipe.assert_equal()


def test_a_user_who_may_not_read_settings_finds_the_limit_by_trying(pipe, log_in):
    log_in()
    grant_documented_rights(pipe, but=["DescribeConfigs"])
    pipe.create_topic(pipe.topic, 1, {"max.message.bytes": 300_000})
    pipe.insert(1, 3000, width=500)
    assert pipe.run().count("DescribeConfigs") == 1
    pipe.assert_equal()
