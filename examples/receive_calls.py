#!/usr/bin/env python3
"""Prints each row that the wal2json command posts. Its argument is a port on this machine.

wal2json stream -d shop --slot hook --create --snapshot --to http://127.0.0.1:8080/
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(BaseHTTPRequestHandler):
    last_id = ""  # a real receiver stores this together with its work

    def do_POST(self) -> None:
        for record in json.loads(self.rfile.read(int(self.headers["Content-Length"]))):
            if record["id"] <= Receiver.last_id:
                continue
            Receiver.last_id = record["id"]
            if record["action"] in ("I", "U", "D"):
                row = record.get("new") or record.get("key") or record.get("old")
                print(record["action"], record["table"], json.dumps(row), flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
