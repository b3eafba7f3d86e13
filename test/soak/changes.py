"""The terms in which what was written is compared with what was read, whatever the format."""

from dataclasses import dataclass, field
from typing import NamedTuple


class SoakError(AssertionError):
    pass


def require(condition, complaint):
    if not condition:
        raise SoakError(complaint)


class Change(NamedTuple):
    action: str  # I, U, D, T or M
    table: str  # or a message's prefix
    old_id: int | None = None
    new: dict | str | None = None  # a row, or a message's content


@dataclass
class Transaction:
    end: int | None  # None for a message that is sent outside its transaction
    changes: list[Change]
    records: list[dict] = field(default_factory=list)  # in format 3: as sent, without R records
