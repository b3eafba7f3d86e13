"""The key for hash-columns."""

import hashlib
import hmac

KEY = b"correct horse battery staple"


def set_hash_key(database, content=KEY + b"\n"):
    """For the database's own session, and for every later connection to it."""
    file = database.cluster.folder / f"{database.name}.key"
    file.write_bytes(content)
    file.chmod(0o644)
    database.run(f"ALTER DATABASE {database.name} SET wal2json.hash_key_file = %s", str(file))
    database.run("SET wal2json.hash_key_file = %s", str(file))


def hashed(text, key=KEY):
    return hmac.new(key, text.encode(), hashlib.sha256).hexdigest()
