"""The wal2json command against one real broker, which also has a proxy, TLS, SASL and ACLs."""

import pytest

from broker import Listener, free_address, running_broker
from pipe import Pipe
from proxy import Proxy
from security import Security


@pytest.fixture(scope="session")
def security(tmp_path_factory):
    return Security(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def proxied_listener():
    return Listener("PROXIED", "PLAINTEXT", free_address(), free_address())


@pytest.fixture(scope="session")
def broker(tmp_path_factory, security, proxied_listener):
    listeners = [proxied_listener, security.tls, security.sasl]
    folder = tmp_path_factory.mktemp("kafka")
    with running_broker(folder, listeners, security.broker_settings()) as running:
        yield running


@pytest.fixture
def pipe(db, broker):
    """Its topics are deleted afterwards, since a broker with many is slow to start again."""
    pipe = Pipe(db, broker)
    yield pipe
    pipe.delete_topics(*[name for name in broker.topics() if pipe.owns(name)])


@pytest.fixture
def proxy(pipe, proxied_listener):
    """The pipe's command goes through it."""
    with Proxy(proxied_listener.advertised, proxied_listener.address) as proxy:
        pipe.address = proxied_listener.advertised
        yield proxy
