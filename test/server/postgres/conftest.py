import pytest

from support.move import Move


@pytest.fixture
def move(db, new_db, command):
    return Move(db, new_db())


@pytest.fixture
def role(move):
    """Has the command write as one who owns the target and no more, as on a managed server."""
    name = f"{move.target.name}_owner"
    move.target.run(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {move.target.name} OWNER TO {name}")
    move.target.run(f"ALTER SCHEMA public OWNER TO {name}")
    move.to = move.to.replace("postgres@", f"{name}:hunter2@")
    return name


@pytest.fixture(autouse=True)
def with_dump_programs(dump_programs):
    """Many of these tests bring the whole schema."""
