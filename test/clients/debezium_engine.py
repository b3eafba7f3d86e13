"""Debezium 3's embedded engine, set up to match one of our formats."""

FORMATS = {
    "debezium": {},
    "debezium-plain": {
        "converter.schemas.enable": "false",
        "decimal.handling.mode": "string",
        "time.precision.mode": "isostring",
        "interval.handling.mode": "string",
    },
}


def engine_arguments(port, database, format_name, more):
    """For RunEngine. The database must have the publication dbz_publication."""
    settings = {
        "name": "engine",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "postgres",
        "database.dbname": database,
        "plugin.name": "pgoutput",
        "converter.replace.null.with.default": "false",
    }
    return [f"{name}={value}" for name, value in (settings | FORMATS[format_name] | more).items()]
