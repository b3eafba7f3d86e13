"""Stands before the tests' broker, and can delay or refuse the requests that pass."""

import collections
import contextlib
import socket
import socketserver
import struct
import threading
import time

PRODUCE, FETCH, CREATE_TOPICS, END_TRANSACTION = 0, 1, 19, 26
NOT_LEADER_OR_FOLLOWER, NOT_ENOUGH_REPLICAS = 6, 19


def host_and_port(address):
    host, port = address.split(":")
    return host, int(port)


def read_frame(stream):
    size = stream.read(4)
    if len(size) < 4:
        raise ConnectionError("the other side has hung up")
    return stream.read(int.from_bytes(size, "big"))


def framed(data):
    return len(data).to_bytes(4, "big") + data


def string_at(data, start):
    """Gives it, and where it ends."""
    end = start + 2 + max(0, *struct.unpack_from(">h", data, start))
    return data[start + 2 : end], end


def place_of(produce):
    """The topic and the partition. librdkafka has one of each in a request."""
    assert 5 <= struct.unpack_from(">h", produce, 2)[0] <= 7, "this version has another layout"
    _, end = string_at(produce, 8)  # the client's id
    _, end = string_at(produce, end)  # the transactional id
    topic, end = string_at(produce, end + 10)  # after the acks, the timeout and a count
    return topic.decode(), struct.unpack_from(">i", produce, end + 4)[0]


def refusal(produce, error):
    topic, partition = place_of(produce)
    opening = produce[4:8] + struct.pack(">ih", 1, len(topic)) + topic.encode()
    return opening + struct.pack(">iihqqqi", 1, partition, error, -1, -1, -1, 0)


class Proxy(socketserver.ThreadingTCPServer):
    """`refuse` is given the topic and how many batches its partition was sent before.

    It returns an error code, or nothing to let the batch pass. Each batch takes `delay` seconds.
    """

    allow_reuse_address = daemon_threads = True

    def __init__(self, address, broker_address):
        super().__init__(host_and_port(address), Connection)
        self.broker_address = host_and_port(broker_address)
        self.refuse = lambda topic, earlier: None
        self.delay = 0
        self._slow_from = None
        self._unreadable = None
        self.requests = collections.Counter()  # by kind
        self.batches = collections.Counter()  # by topic and partition
        self.refusals = 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextlib.contextmanager
    def slowed(self, from_id=1):
        """Batches are slow once the row with that id has passed."""
        self._slow_from = f'"id":{from_id},'.encode()
        yield
        self._slow_from, self.delay = None, 0

    @contextlib.contextmanager
    def without_fetches_of(self, topic):
        """They wait until the end."""
        self._unreadable = topic.encode()
        try:
            yield
        finally:
            self._unreadable = None

    def own_answer(self, request):
        kind = int.from_bytes(request[:2], "big")
        self.requests[kind] += 1
        while kind == FETCH and (topic := self._unreadable) and topic in request:
            time.sleep(0.01)
        if kind != PRODUCE:
            return None
        if (row := self._slow_from) and row in request:
            self.delay = 0.1
        time.sleep(self.delay)
        place = place_of(request)
        error = self.refuse(place[0], self.batches[place])
        self.batches[place] += 1
        self.refusals += bool(error)
        return error and refusal(request, error)


class Connection(socketserver.StreamRequestHandler):
    """Like a broker, it takes one request at a time."""

    disable_nagle_algorithm = True

    def handle(self):
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(self.server.broker_address) as broker,
            broker.makefile("rb") as answers,
        ):
            while True:
                request = read_frame(self.rfile)
                if not (answer := self.server.own_answer(request)):
                    broker.sendall(framed(request))
                    answer = read_frame(answers)
                self.wfile.write(framed(answer))
