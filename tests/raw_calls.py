"""Callers on plain sockets, which can stall, hang up, or read nothing."""

import json
import socket
from contextlib import suppress
from http.client import HTTPResponse

from tests.live import wait_for

_GO_ON = b"HTTP/1.1 100 Continue\r\n\r\n"


def send(server, head, body=b"", length=None, headers=""):
    """A caller of owner ann that sends this, and reads nothing by itself."""
    caller = socket.create_connection(("127.0.0.1", server.port), timeout=120)
    lines = f"{head} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\n{headers}"
    caller.sendall(f"{lines}Content-Length: {length or len(body)}\r\n\r\n".encode())
    caller.sendall(body)
    return caller


def holding_a_slot(server, path, body, length=None):
    """A caller that is known to have a slot, since only then does the server ask for its body.

    To probe for that with another call would take the very slot that this one needs.
    """

    def admitted():
        expect = "Expect: 100-continue\r\n"
        caller = send(server, f"POST {path}", length=length or len(body), headers=expect)
        if caller.recv(len(_GO_ON)) == _GO_ON:
            return caller
        return caller.close()

    caller = wait_for(admitted, what="a slot")
    caller.sendall(body)
    return caller


def reply_to(caller):
    """The body, which must come with a 200."""
    with caller, HTTPResponse(caller) as reply:
        reply.begin()
        assert reply.status == 200, reply.read()
        return json.load(reply)


def is_closed(caller):
    """Whether the server ends the connection, once what it had sent is read."""
    with suppress(ConnectionResetError):
        while caller.recv(2**20):
            pass
    return True
