"""Today's command carries on in topics that the released one has half filled."""

import pytest

from pipe import FORMATS, SLOWLY
from support.command import released_program


@pytest.fixture(params=FORMATS)
def format(request, pipe):
    pipe.always.append(f"--format={request.param}")
    return request.param


def test_a_stream_goes_on(db, pipe, format):
    db.run("CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE TABLE a.b_c AS SELECT 1 AS id")
    db.run("CREATE TABLE a_b.c AS SELECT 1 AS id")
    pipe.insert(1, 9)
    pipe.run(program=released_program())
    pipe.insert(10, 20)
    pipe.run(program=released_program())
    for id in 2, 3:
        db.run("UPDATE t SET body = %s", str(id))
        db.run("INSERT INTO a.b_c VALUES (%s); INSERT INTO a_b.c VALUES (%s)", id, id)
        assert "copied" not in pipe.run()
    assert pipe.ids() == sorted([*range(1, 21)] * 3)
    assert pipe.ids("a.b_c") == pipe.ids("a-5fb.c") == [1, 2, 3]
    places = {(message.topic, message.key, message.partition) for message in pipe.read()}
    keys = [place[:2] for place in places if place[1] not in (None, "{}")]
    assert len(keys) == len(set(keys)), "a key has moved to another partition"


def test_a_transaction_that_is_stored_in_part_goes_on(pipe, proxy, format):
    count = pipe.store_part_of_a_transaction(proxy, program=released_program())
    assert "copied" not in pipe.run()
    assert pipe.ids() == [*range(1, count + 1)]


def test_only_the_copy_that_was_cut_short_starts_over(db, pipe, proxy, format):
    count = 1500
    db.run("ALTER TABLE t RENAME TO done; INSERT INTO done VALUES (1)")
    db.run("CREATE TABLE t (id int PRIMARY KEY, body text)")
    pipe.insert(1, count, width=2000)
    with proxy.slowed(), pipe.start(*SLOWLY, program=released_program()) as run:
        run.wait_until("a part of the copy", pipe.committed_rows)
    assert pipe.committed_rows() < count
    assert "done: 1 row" in run.messages
    pipe.insert(count + 1, count + 1)
    db.run("INSERT INTO done VALUES (2)")
    pipe.run()
    pipe.assert_equal() if format == "3" else pipe.assert_consumers_equal(format, counts=True)
    assert pipe.ids("public.done") == [1, 2]


@pytest.mark.parametrize("format", FORMATS[1:])
def test_rows_that_the_release_sent_wrongly_are_put_right(db, pipe, format):
    pipe.always.append(f"--format={format}")
    db.run("CREATE TABLE u (id int NOT NULL UNIQUE); ALTER TABLE u REPLICA IDENTITY FULL")
    db.run("INSERT INTO u VALUES (1), (2); ALTER TABLE t REPLICA IDENTITY FULL")
    pipe.insert(1, 9)
    pipe.run(program=released_program())
    db.run("ALTER TABLE t ADD n int DEFAULT 7")
    pipe.run(program=released_program())
    db.run("UPDATE t SET body = 'new' WHERE id < 3; DELETE FROM u WHERE id = 1")
    pipe.run()
    pipe.assert_consumers_equal(format, counts=True)


@pytest.mark.parametrize("has_been_upgraded", [False, True])
def test_a_topic_of_the_release_that_is_made_again_is_noticed(pipe, has_been_upgraded):
    pipe.insert(1, 9)
    pipe.run(program=released_program())
    if has_been_upgraded:
        pipe.run()
    pipe.delete_topics(pipe.topic)
    pipe.create_topic(pipe.topic)
    assert "was deleted" in pipe.run()
    assert pipe.ids() == [*range(1, 10)]
