"""An ordinary SQL connection, and the errors that it gets."""

import collections
import threading
from concurrent.futures import Future

import psycopg2


def error_of(action, /, *arguments, **keywords):
    """The fields of the server's error, which the action must raise."""
    try:
        action(*arguments, **keywords)
    except psycopg2.Error as error:
        assert error.pgcode, f"the connection was lost: {error}"
        return error.diag
    raise AssertionError("expected an error from the server, and there was none")


class Session:
    """A connection in autocommit mode: a transaction starts with an explicit BEGIN."""

    def __init__(self, dsn):
        self.connection = psycopg2.connect(dsn, client_encoding="UTF8")
        self.connection.autocommit = True
        self.connection.notices = collections.deque()  # a list would keep only the last 50
        self.pid = self.connection.get_backend_pid()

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

    def start(self, sql, *parameters):
        """Runs statements in the background, and returns a Future of the rows."""
        rows = Future()

        def run():
            try:
                rows.set_result(self.run(sql, *parameters))
            except Exception as error:
                rows.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return rows
