"""What must hold once a reader has caught up."""

import itertools

from soak.changes import require


def ledger_entry(transaction):
    first = transaction.changes[0]
    require(first.table == "ledger", f"a transaction starts with {first}")
    return first.new["id"]


def check_transactions(transactions, committed):
    """`committed` has the changes of each transaction that did, by its entry in the ledger."""
    entries = [ledger_entry(transaction) for transaction in transactions]
    require(not (missing := committed.keys() - entries), f"committed but missing: {missing}")
    require(not (extra := entries - committed.keys()), f"sent but not committed: {extra}")
    require(len(entries) == len(committed), "a transaction came twice")
    for entry, transaction in zip(entries, transactions, strict=True):
        require_same(f"transaction {entry}", committed[entry], transaction.changes)


def check_order(transactions):
    last_changes = [transaction.changes[-1] for transaction in transactions]
    ticks = [change.new["ticks"] for change in last_changes if change.table == "clock"]
    require(ticks == sorted(ticks), f"commits out of order: {ticks}")


def check_table(name, rows, copy):
    """Columns that come and go are left out: a consumer is not told of ADD COLUMN's values."""
    copied = [(row["id"], row["writer"], row["n"], row["body"]) for row in copy.values()]
    require_same(f"table {name}", sorted(rows), sorted(copied))


def check_same_records(unstreamed, reassembled):
    expected, actual = (
        [record for transaction in transactions for record in transaction.records]
        for transactions in (unstreamed, reassembled)
    )
    require_same("the reassembled stream", expected, actual)


def require_same(what, expected, actual):
    for index, (wanted, got) in enumerate(itertools.zip_longest(expected, actual)):
        if not wanted == got:  # noqa: SIM201 - RowWithKeptBody has its own ==
            require(False, f"{what}, item {index}:\nwanted {wanted!s:.500}\n   got {got!s:.500}")
