"""A throwaway SeaweedFS as an S3 server. scripts/test sets WAL2JSON_WEED to its program."""

import contextlib
import json
import os
import subprocess
from unittest import mock

from pyarrow import fs

from support.cluster import free_port
from support.wait import wait_until

BUCKET, KEY, SECRET = "lake", "dummy", "not a secret"
ACTIONS = ["Admin", "Read", "Write", "List"]
IDENTITY = {
    "name": KEY,
    "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
    "actions": ACTIONS,
}


def environment_for(endpoint):
    """With it no program looks for credentials anywhere else, nor takes a proxy."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


class Objects(fs.S3FileSystem):
    def names_in(self, folder):
        """Of the objects that are directly in it."""
        found = self.get_file_info(fs.FileSelector(folder))
        return sorted(each.base_name for each in found if each.is_file)

    def contents(self, folder, ending=""):
        names = [name for name in self.names_in(folder) if name.endswith(ending)]
        return [self.open_input_file(f"{folder}/{name}").read() for name in names]


def has_bucket(files):
    with contextlib.suppress(OSError):
        files.create_dir(BUCKET)
        files.open_output_stream(f"{BUCKET}/ready").close()
        return True
    return False


@contextlib.contextmanager
def running_s3(folder):
    """Sets the environment for it, and gives it as one of pyarrow's file systems."""
    (config := folder / "identities.json").write_text(json.dumps({"identities": [IDENTITY]}))
    parts = "master", "volume", "filer", "s3"
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        f"-s3.config={config}",
        f"-dir={folder}",
    ]
    flags += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=512", "-volume.max=100"]
    flags += ["-master.telemetry=false", "-master.peers=none"]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (
        mock.patch.dict(os.environ, environment_for(endpoint)),
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [os.environ["WAL2JSON_WEED"], "server", *flags], cwd=folder, stdout=log, stderr=log
        ) as server,
    ):
        try:
            files = Objects(
                access_key=KEY,
                secret_key=SECRET,
                region="us-east-1",
                endpoint_override=endpoint,
                allow_bucket_creation=True,
            )
            wait_until("the S3 server", lambda: server.poll() is not None or has_bucket(files))
            assert server.poll() is None, (folder / "log").read_text()
            yield files
        finally:
            server.kill()
