"""Delta tables and files of JSON in S3. Every address here is of a server of the test's own."""

import json
import os
import signal
import subprocess

import pytest

from soak.command import STORIES, Story
from soak.lake import DeltaTables
from support.chance import EFFORT
from support.command import Running, wal2json
from support.database import Database, Slot
from support.delta_readers import READERS
from support.http_server import Flaky, forward, serving
from support.lake import Lake
from support.s3 import BUCKET, KEY, SECRET

NOISE = "(SELECT string_agg(md5(g || '.' || n), '') FROM generate_series(1, 300) n)"
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
CREDENTIALS = {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Expiration": "2999-01-01T00:00:00Z"}


@pytest.fixture
def lake(db, s3):
    db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int PRIMARY KEY, body text)")
    db.run("INSERT INTO t VALUES (0)")
    return Lake(db, f"s3://{BUCKET}/{db.name}/é-1", READERS)


def lines_in_files(s3, lake):
    texts = s3.contents(lake.place.removeprefix("s3://"))
    unpack = ["zstd", "--decompress", "--stdout", "--force"]
    texts = [
        subprocess.run(unpack, input=text, capture_output=True, check=True).stdout for text in texts
    ]
    return [json.loads(line) for text in texts for line in text.splitlines()]


def inserted(s3, lake):
    return [line["new"]["id"] for line in lines_in_files(s3, lake) if line["action"] == "I"]


def test_the_random_story_ends_equal(new_cluster, chance, s3):
    database = Database(new_cluster())
    lake = DeltaTables(f"s3://{BUCKET}/story", chance, READERS, s3)
    assert Story(database, chance, STORIES["roots"], lake).run(EFFORT, "rows")["rows"] > 0


def test_throttling_and_lost_replies_lose_and_repeat_nothing(lake, chance):
    flaky = Flaky(os.environ["AWS_ENDPOINT_URL"], chance)
    lake.db.run(f"INSERT INTO t SELECT g, {NOISE} FROM generate_series(1, 2000) g")
    with serving(flaky) as url:
        for step in range(30):
            assert "warning" not in lake.run("--no-loop", AWS_ENDPOINT_URL=url)
            if step > 2 and flaky.counts["lost", True] and flaky.counts["throttled", True]:
                break
            lake.db.run(f"UPDATE t SET id = id + 10000 WHERE id = {step}")
        lake.db.run("ALTER TABLE t RENAME TO u")
        assert "copied" not in lake.run(AWS_ENDPOINT_URL=url)
    assert flaky.counts["lost", True] > 0
    lake.assert_equal()


def test_old_objects_go(lake, s3):
    lake.run()
    with lake.start("--retain=1s") as run:
        lake.db.run("UPDATE t SET body = 'new'")
        run.wait_until("the update", lambda: lake.rows("t")[0]["body"])
        folder = lake.address("t").removeprefix("s3://")
        run.wait_until("one file", lambda: len(s3.names_in(folder)) == 1)
    lake.assert_equal()


@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_files_of_json_have_each_change_once_through_kills(lake, s3, chance, flags):
    arguments = *lake.arguments("--format=3", "--snapshot", "--file-age=20ms"), *flags
    wal2json(*arguments, "--until=now")
    count = 1
    for _ in range(6 * EFFORT):
        with Running(*arguments) as run:
            run.wait_until_streaming()
            for _ in range(chance.randint(1, 30)):
                lake.db.run("INSERT INTO t VALUES (%s); SELECT pg_sleep(0.005)", count)
                count += 1
            run.stop(chance.pick(signal.SIGKILL, signal.SIGKILL, signal.SIGTERM))
        Slot(lake.db, lake.db.name).wait_until("NOT active")
    lake.db.run("INSERT INTO t VALUES (%s)", count)
    wal2json(*arguments, "--until=now")
    assert inserted(s3, lake) == [*range(count + 1)]
    hidden = s3.names_in(lake.place.removeprefix("s3://") + "/.wal2json")
    assert not [name for name in hidden if name.endswith(".part")]


def test_a_file_that_is_too_large_for_one_copy(lake, s3):
    lake.run("--format=3")
    lake.db.run("INSERT INTO t SELECT g, repeat('x', 1000000) FROM generate_series(1, 280) g")
    lake.run("--format=3")
    assert inserted(s3, lake) == [*range(1, 281)]


def test_a_server_that_ignores_conditions_is_refused(lake):
    def answer(request):
        return (200, {}, b"") if request.method == "PUT" else forward(request, endpoint)

    endpoint = os.environ["AWS_ENDPOINT_URL"]
    with serving(answer) as url:
        assert "ignores If-None-Match" in lake.run(status=1, AWS_ENDPOINT_URL=url)


def test_refusals_name_their_cause_and_no_secret(lake):
    said = lake.run(status=1, AWS_SECRET_ACCESS_KEY="hunter2")
    assert "status 403" in said and "hunter2" not in said
    assert "no credentials" in lake.run(status=3, **NO_KEYS)
    assert "no such profile" in lake.run(status=1, AWS_PROFILE="missing")
    assert "must start with" in lake.run(status=1, AWS_ENDPOINT_URL="127.0.0.1:1")
    assert not lake.db.run("SELECT FROM pg_replication_slots WHERE slot_name = %s", lake.db.name)


def test_settings_and_keys_come_from_a_profile(lake, tmp_path):
    (config := tmp_path / "config").write_text(f"""[default]\nendpoint_url = http://127.0.0.1:1
        [profile keys]\nendpoint_url={os.environ["AWS_ENDPOINT_URL"]}/\r
        [profile process]\ncredential_process = echo '{json.dumps(CREDENTIALS)}'
        [profile role]\nrole_arn = arn:aws:iam::1:role/a""")
    (keys := tmp_path / "credentials").write_text(
        f"[keys]\naws_access_key_id = {KEY}\n# a = b\naws_secret_access_key={SECRET}\n"
    )
    files = NO_KEYS | {"AWS_CONFIG_FILE": str(config), "AWS_SHARED_CREDENTIALS_FILE": str(keys)}
    lake.run(AWS_PROFILE="keys", AWS_ENDPOINT_URL="", **files)
    lake.run(AWS_PROFILE="process", **files)
    assert "export-credentials" in lake.run(status=1, AWS_PROFILE="role", **files)
    lake.assert_equal()


@pytest.mark.parametrize("role", ["web identity", "container", "instance"])
def test_credentials_come_from_a_role(lake, tmp_path, role):
    def answer(request):
        asked.append(request.path)
        if request.path == "/latest/api/token":
            return 200, {}, b"ticket"
        if b"ticket" not in request.body + request.headers.as_bytes():
            return 401, {}, b""
        if request.method == "POST":
            return 200, {}, "".join(f"<{k}>{v}</{k}>" for k, v in CREDENTIALS.items()).encode()
        return 200, {}, b"name" if request.path.endswith("/") else json.dumps(CREDENTIALS).encode()

    asked = []
    (token := tmp_path / "token").write_text("ticket\n")
    with serving(answer) as url:
        settings = {
            "web identity": {
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
                "AWS_ENDPOINT_URL_STS": url,
            },
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/keys",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(token),
            },
            "instance": {"AWS_EC2_METADATA_SERVICE_ENDPOINT": url, "AWS_EC2_METADATA_DISABLED": ""},
        }
        lake.run(**NO_KEYS, **settings[role])
    assert len(asked) == (3 if role == "instance" else 1)
    lake.assert_equal()
