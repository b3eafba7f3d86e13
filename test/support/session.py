import psycopg2


class Session:
    """A connection in autocommit mode: a transaction starts with an explicit BEGIN."""

    def __init__(self, dsn):
        self.connection = psycopg2.connect(dsn, client_encoding="UTF8")
        self.connection.autocommit = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.connection.close()

    def run(self, sql, *parameters):
        """Runs statements, with %s for each parameter, and returns the last one's rows."""
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return [] if cursor.description is None else cursor.fetchall()

    def column(self, sql, *parameters):
        return [row[0] for row in self.run(sql, *parameters)]

    def value(self, sql, *parameters):
        (value,) = self.column(sql, *parameters)
        return value
