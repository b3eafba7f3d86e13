"""Each format's reader turns a run's messages into transactions, and checks their framing."""

import json

from reassemble import reassemble
from soak.changes import Change, SoakError, Transaction, require
from support.lsn import parse_lsn


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


DECODER = json.JSONDecoder(parse_constant=refuse_constant)


def parse(text):
    try:
        return DECODER.decode(text)
    except ValueError as error:
        raise SoakError(f"invalid JSON, {error}: {text[:500]!r}") from None


def parse_lines(messages):
    return (parse(line) for message in messages for line in message.split("\n"))


def join_chunks(messages):
    chunks = []
    for message in messages:
        chunks.append(message)
        if message == "]}" or (len(chunks) == 1 and message.endswith("]}")):
            yield "".join(chunks)
            chunks = []


def read_format_1(messages):
    changes, parts = [], 0
    for document in map(parse, messages):
        parts += 1
        require(document.get("part", 1) == parts, f"part {document.get('part')} is not {parts}")
        changes += map(format_1_change, document["change"])
        if document.get("partial"):
            require("nextlsn" not in document, "a partial document has a nextlsn")
            continue
        yield Transaction(parse_lsn(document["nextlsn"]) if "xid" in document else None, changes)
        changes, parts = [], 0


def format_1_change(change):
    if change["kind"] == "message":
        return Change("M", change["prefix"], new=change["content"])
    old_id = new = None
    if keys := change.get("oldkeys"):
        old_id = keys["keyvalues"][keys["keynames"].index("id")]
    if "columnnames" in change:
        new = dict(zip(change["columnnames"], change["columnvalues"], strict=True))
    return Change(change["kind"][0].upper(), change["table"], old_id, new)


def read_format_2(messages):
    changes = None
    for record in parse_lines(messages):
        if record["action"] == "B":
            require(changes is None, "a B inside a transaction")
            changes = []
        elif record.get("transactional") is False:
            yield Transaction(None, [format_2_change(record)])
        elif changes is None:
            raise SoakError(f"outside a transaction: {record}")
        elif record["action"] == "C":
            yield Transaction(parse_lsn(record["nextlsn"]), changes)
            changes = None
        else:
            changes.append(format_2_change(record))


def format_2_change(record):
    if record["action"] == "M":
        return Change("M", record["prefix"], new=record["content"])
    old, new = (
        {column["name"]: column["value"] for column in record.get(row, [])}
        for row in ("identity", "columns")
    )
    return Change(record["action"], record["table"], old.get("id"), new or None)


def read_format_3(messages, prepared, counts):
    columns = {}
    for records in reassemble(framed(parse_lines(messages), counts), prepared):
        check_descriptions(records, columns)
        yield Transaction(
            parse_lsn(records[-1]["nextlsn"]) if records[-1]["action"] == "C" else None,
            [format_3_change(record) for record in records if record["action"] not in "BRC"],
            [without_xids(record) for record in records if record["action"] != "R"],
        )


def format_3_change(record):
    if record["action"] == "M":
        return Change("M", record["prefix"], new=record["content"])
    if record["action"] == "T":
        return Change("T", ",".join(table["table"] for table in record["tables"]))
    old = record.get("key") or record.get("old") or {}
    return Change(record["action"], record["table"], old.get("id"), record.get("new"))


def without_xids(record):
    """A streamed record as it would be in an ordinary transaction."""
    if record["action"] in "BC":
        return record
    return {name: value for name, value in record.items() if name not in ("xid", "subxid")}


def check_descriptions(records, columns):
    """Each row must have the columns of the last R for its table, which `columns` remembers."""
    for record in records:
        if record["action"] == "R":
            columns[record["table"]] = {column["name"] for column in record["columns"]}
        elif "new" in record:
            described = columns.get(record["table"])
            if described != {*record["new"], *record.get("unchanged", [])}:
                raise SoakError(f"the last R has the columns {described}, unlike {record}")


CLOSERS = {"B": "C", "begin_prepare": "prepare", "stream_start": "stream_stop"}


def framed(records, counts):
    """Passes format 3 records on, checking that each is in its place, and counts the boundaries."""
    opener, streamed = None, set()
    for record in records:
        action = record["action"]
        if action in "RIUDTM" and record.get("transactional", True):
            in_block = opener and opener["action"] == "stream_start"
            if not opener or record.get("xid") != (opener["xid"] if in_block else None):
                raise SoakError(f"after {opener} came {record}")
        elif opener:
            closer = (CLOSERS[opener["action"]], opener["xid"])
            require((action, record.get("xid")) == closer, f"after {opener} came {record}")
            opener = None
        else:
            require(action not in CLOSERS.values(), f"nothing was open at {record}")
            opener = record if action in CLOSERS else None
            counts[action] += 1
        if action == "stream_start":
            require(record["first"] == (record["xid"] not in streamed), f"wrong first: {record}")
            streamed.add(record["xid"])
        yield record
