"""What the plugin says of renames: its pins under withheld-names, and else its error."""

import json
import re

PIN_SQLSTATE = "01WP1"
PIN_MESSAGE = 'INFO:  keep this entry in "withheld-names"\nDETAIL:  '


def take_pins(session):
    """The reports that an SQL session has had since the last call. Other notices stay."""
    notices = session.connection.notices
    reports = [notice for notice in notices if notice.startswith(PIN_MESSAGE)]
    for report in reports:
        notices.remove(report)
    return [json.loads(report.removeprefix(PIN_MESSAGE).split("\n")[0]) for report in reports]


def pins_of_stream(stream):
    notices = stream.connection.notices
    return [json.loads(each.message_detail) for each in notices if each.sqlstate == PIN_SQLSTATE]


def as_option(pins):
    return ",".join(pin["entry"] for pin in pins)


def options_in_hint(error):
    """The pairs that the error at a rename says to add. There are none in any other error."""
    return [
        (option, entries)
        for entries, option in re.findall(
            r'Add (.+?) to "(\w+-columns|filter-tables)"\. ', error.message_hint or "", re.DOTALL
        )
    ]
