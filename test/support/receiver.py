"""A receiver of the command's calls of a URL, which drops repeats by their ids."""

import collections
import contextlib
import json
import threading

from support.http_server import serving

OK = 204, {}, b""


class Receiver:
    """`answers` are given first, one to each request. `judge` may answer any later one."""

    def __init__(self):
        self.url = None
        self.answers = collections.deque()
        self.judge = lambda _request: None
        self.requests = []
        self.records = {}  # by id: the lines that were taken
        self.repeats = 0
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            self.requests.append(request)
            answer = self.answers.popleft() if self.answers else self.judge(request) or OK
            if answer in (OK, "lose the reply"):
                self._take(request.body.decode())
            return None if answer == "lose the reply" else answer

    def _take(self, body):
        start = 1
        while start < len(body):
            record, end = json.JSONDecoder().raw_decode(body, start)
            self.repeats += record["id"] in self.records
            self.records.setdefault(record["id"], body[start:end])
            start = end + 1

    def parsed(self):
        return [json.loads(line) for line in self.records.values()]

    def inserted(self):
        return [record["new"]["id"] for record in self.parsed() if record["action"] == "I"]

    def batches(self):
        return [json.loads(request.body) for request in self.requests]


@contextlib.contextmanager
def receiving(context=None):
    receiver = Receiver()
    with serving(receiver, context) as receiver.url:
        yield receiver
