"""The MCP server as a host sees it: standard input and output, joined to the supervisor's socket.

It runs as a script with the standard library alone, holds nothing, and may be started any number
of times.
"""

import os
import socket
import sys
import threading
from contextlib import suppress

_CHUNK = 1 << 16


def _forward_input(supervisor: socket.socket) -> None:
    with suppress(OSError):
        while chunk := os.read(0, _CHUNK):
            supervisor.sendall(chunk)
        supervisor.shutdown(socket.SHUT_WR)


def main(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as supervisor:
        try:
            supervisor.connect(path)
        except OSError as error:
            sys.exit(f"The run that this server belongs to has ended: {error}")
        threading.Thread(target=_forward_input, args=[supervisor], daemon=True).start()
        with suppress(OSError):
            while chunk := supervisor.recv(_CHUNK):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
