"""The plugins that are measured, each with the options that it is read with."""

from dataclasses import dataclass, field, replace

from support.libraries import ORACLE, OURS, RELEASE

Options = dict[str, str]


@dataclass(frozen=True)
class Reader:
    key: str  # for --plugin, and in the names of profiles
    name: str  # in tables
    plugin: str
    options: Options = field(default_factory=dict)

    def variant(self, key: str, name: str, options: Options) -> "Reader":
        return Reader(
            f"{self.key}-{key}", f"{self.name}, {name}", self.plugin, self.options | options
        )

    def with_options(self, options: Options) -> "Reader":
        return replace(self, options=self.options | options)


def in_format(key: str, name: str, plugin: str, version: int) -> Reader:
    return Reader(
        f"{key}{version}", f"{name}, format {version}", plugin, {"format-version": str(version)}
    )


def ours(version: int) -> Reader:
    return in_format("format", "ours", OURS, version)


def original(version: int) -> Reader:
    return in_format("original", "wal2json", ORACLE, version)


def release(version: int) -> Reader:
    return in_format("release", "our release", RELEASE, version)


def batched(version: int) -> Reader:
    return ours(version).variant("batched", "batch-size 64 kB", {"batch-size": "65536"})


def by_root(version: int) -> Reader:
    return ours(version).variant("root", "partition-root", {"partition-root": "on"})


def by_publication(version: int, publication: str) -> Reader:
    return ours(version).variant("publication", "publication", {"publication-names": publication})


def pgoutput(publication: str = "everything") -> Reader:
    options = {"proto_version": "1", "publication_names": publication}
    return Reader("pgoutput", "pgoutput", "pgoutput", options)


BINARY_PGOUTPUT = pgoutput().variant("binary", "binary", {"binary": "true"})
TEST_DECODING = Reader("test_decoding", "test_decoding", "test_decoding")
# Workload.sized gives it the sizes of our messages. pg_recvlogical would refuse an empty one.
FLOOR = Reader("floor", "floor", "floor", {"change-size": "1", "boundary-size": "1"})
