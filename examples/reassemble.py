"""Turns format 3's streamed and prepared records into whole committed transactions.

    with shelve.open("prepared") as prepared:
        for transaction in reassemble(records_of_one_run, prepared):
            apply(transaction)

docs/plugin/transactions-in-progress.md gives the rules that this follows. Open transactions are
held in memory; a consumer of huge ones would keep a file for each.
"""

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any

Record = dict[str, Any]


def reassemble(
    records: Iterable[Record], prepared: MutableMapping[str, list[Record]]
) -> Iterator[list[Record]]:
    """Yields each transaction as [B, ..., C] in commit order, and each lone message as [M].

    Call it anew for each run, since a run starts unfinished transactions over. `prepared` must
    outlive runs, and be on disk before a position is acknowledged: a prepare is then sent no more.

    By the time the next record is read, the last one is dealt with and may be acknowledged. After
    a crash a transaction can come again, perhaps empty: skip it if its `nextlsn` is applied.
    """
    streamed: dict[int, list[Record]] = {}
    current: list[Record] = []

    for record in records:
        match record:
            case {"action": "B" | "begin_prepare"}:
                current = []
            case {"action": "C"}:
                yield committed(current, record)

            case {"action": "stream_start", "xid": xid}:
                current = streamed.setdefault(xid, [])
            case {"action": "stream_stop"}:
                current = []
            case {"action": "stream_abort", "xid": xid, "subxid": subxid}:
                if xid in streamed:
                    streamed[xid] = [kept for kept in streamed[xid] if kept.get("subxid") != subxid]
            case {"action": "stream_abort", "xid": xid}:
                streamed.pop(xid, None)
            case {"action": "stream_commit", "xid": xid}:
                yield committed(streamed.pop(xid), record)

            # Kept by xid, which unlike a gid is not used again while the transaction is prepared.
            case {"action": "prepare", "xid": xid}:
                prepared[str(xid)] = current
            case {"action": "stream_prepare", "xid": xid}:
                prepared[str(xid)] = streamed.pop(xid)
            case {"action": "commit_prepared" | "rollback_prepared" as action, "xid": xid}:
                if action == "commit_prepared":
                    yield committed(prepared.get(str(xid), []), record)
                prepared.pop(str(xid), None)  # only now that it has been applied
                streamed.pop(xid, None)

            case {"action": "M", "transactional": False}:
                yield [record]
            case _:
                current.append(record)


def committed(changes: list[Record], end: Record) -> list[Record]:
    """Puts changes between the B and C that they would have had in an ordinary transaction."""
    commit = {name: value for name, value in end.items() if name != "gid"} | {"action": "C"}
    begin = {name: value for name, value in commit.items() if name != "nextlsn"} | {"action": "B"}
    return [begin, *changes, commit]
