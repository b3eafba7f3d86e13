import pytest

from support.cluster import Cluster
from support.corpus import Corpus


@pytest.fixture(scope="session")
def corpus():
    """The suite runs once, for all tests."""
    with Cluster() as cluster:
        yield Corpus(cluster)
