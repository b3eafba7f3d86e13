"""The command into Delta tables, in a folder or in S3. deltalake and chdb judge the rows."""

import pytest

from server.conftest import chance, cluster, crash_check, db, new_cluster, new_db  # noqa: F401
from support.delta_readers import READERS
from support.lake import Lake
from support.s3 import running_s3


@pytest.fixture
def lake(db, tmp_path):  # noqa: F811
    db.run("CREATE EXTENSION wal2json")
    return Lake(db, tmp_path / "lake", READERS)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with running_s3(tmp_path_factory.mktemp("s3")) as files:
        yield files
