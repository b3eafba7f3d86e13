import argparse
import functools
import random
import signal
import sys
import time

from soak import command, schema_changes, snapshots, steady
from soak.soak import soak
from support.cluster import server_major


def positive(text):
    if not (number := float(text)) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return number


parser = argparse.ArgumentParser(prog="scripts/soak", usage=argparse.SUPPRESS, add_help=False)
parser.add_argument("--minutes", type=positive, default=1)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--rate", type=positive, default=1000)
parser.add_argument("--batch-size")
parser.add_argument("--in-progress", action="store_true")
parser.add_argument("--schema-changes", action="store_true")
parser.add_argument("--snapshots", action="store_true")
parser.add_argument(
    "--command",
    choices=[
        "directory",
        "kafka",
        "debezium",
        "debezium-plain",
        "postgres",
        "delta",
        "delta-s3",
        "url",
    ],
)
parser.add_argument("--plugin", choices=["wal2json", "pgoutput"], default="wal2json")
parser.add_argument("--steady", action="store_true")
options = vars(parser.parse_args())
forms = ["schema_changes", "snapshots", "command"]
forms.append("in_progress" if options["in_progress"] else "batch_size")
if sum(bool(options[form]) for form in forms) > 1:
    parser.error("--schema-changes, --snapshots and --command each choose the consumers alone")
plugin, is_steady = options.pop("plugin"), options.pop("steady")
if (plugin == "pgoutput" or is_steady) and not options["command"]:
    parser.error("--plugin and --steady need --command")
if options["in_progress"] and server_major() < 14:
    parser.error("--in-progress needs PostgreSQL 14 or later")

signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated"))  # so that the cluster is removed
report = functools.partial(print, flush=True)
report(f"Seed {options['seed']}, PostgreSQL {server_major()}")
start = time.monotonic()
seconds = options.pop("minutes") * 60
if is_steady:
    counts = steady.soak(options["command"], plugin=plugin, seed=options["seed"], seconds=seconds)
elif destination := options.pop("command"):
    counts = command.soak(
        destination, plugin=plugin, seed=options["seed"], seconds=seconds, report=report
    )
elif options.pop("schema_changes"):
    counts = schema_changes.soak(seed=options["seed"], seconds=seconds, report=report)
elif options.pop("snapshots"):
    counts = snapshots.soak(seed=options["seed"], seconds=seconds, report=report)
else:
    counts = soak(seconds=seconds, pace=40, report=report, **options)
for name, count in counts.items():
    report(f"{count:>12,}  {name}")
report(f"Passed in {time.monotonic() - start:.0f} s")
