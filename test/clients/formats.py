"""The changes in a parsed message of each format, in the form that story.py has them."""


def format1_changes(message):
    for change in message["change"]:
        if change["kind"] == "delete":
            names, values = change["oldkeys"]["keynames"], change["oldkeys"]["keyvalues"]
        else:
            names, values = change["columnnames"], change["columnvalues"]
        yield change["kind"][0].upper(), dict(zip(names, values, strict=True))


def format2_changes(record):
    if record["action"] in ("I", "U", "D"):
        columns = record["identity" if record["action"] == "D" else "columns"]
        yield record["action"], {column["name"]: column["value"] for column in columns}


def format3_changes(record):
    if record["action"] in ("I", "U", "D"):
        yield record["action"], record["key" if record["action"] == "D" else "new"]


def committed(messages, version):
    """The messages up to the last commit. That one has `nextlsn`, given include-lsn."""
    messages = list(messages)
    while version > 1 and messages and messages[-1]["action"] != "C":
        messages.pop()
    return messages


def changes_in(messages, version):
    read = {1: format1_changes, 2: format2_changes, 3: format3_changes}[version]
    return [change for message in messages for change in read(message)]
