"""The option include-schema-changes, case by case."""

OPTIONS = {"format_version": 3, "include_schema_changes": True}


def summary(slot, **options):
    """The action and any reason of each record but B and C."""
    records = slot.get(**OPTIONS, **options)
    return [
        f"{each['action']} {each.get('reason', '')}".strip()
        for each in records
        if each["action"] not in "BC"
    ]


def test_the_life_of_a_table(db):
    slot = db.create_slot()
    db.run("CREATE TYPE mood AS ENUM ('good'); CREATE TABLE t (id int PRIMARY KEY, m mood)")
    assert summary(slot) == ["R"]
    db.run("INSERT INTO t VALUES (1), (2); ALTER TABLE t ALTER id TYPE bigint")
    assert summary(slot) == ["R", "I", "I", "R", "T rewrite", "I", "I"]
    db.run("VACUUM FULL t")
    assert summary(slot) == []
    db.run("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'")
    assert summary(slot) == ["R", "stale values"]
    db.run("DROP TABLE t")
    assert summary(slot) == ["gone dropped"]
