"""A proxy in front of a real Redis, which imposes the rules that rented services document.

It replaces a command that breaks a rule by one whose answer is that service's. So the
answers keep their order.
"""

import contextlib
import re
import select
import socketserver
import threading
from socket import create_connection

import hiredis

_INFO_WITHOUT_MAXMEMORY = (
    r"return (string.gsub(redis.call('INFO', unpack(ARGV)), 'maxmemory[^\n]*\n', ''))"
)


def _refusal(text):
    return ["EVAL", f"return redis.error_reply('ERR {text}')", 0]


def no_script_without_a_key(name, arguments):
    """ElastiCache Serverless has this rule."""
    return (
        name in (b"EVAL", b"EVALSHA")
        and arguments[1] == b"0"
        and _refusal("Lua scripts without any input keys are not supported.")
    )


def every_key_in_keys(name, arguments):
    """Alibaba Cloud's cluster proxy has this rule, unless script_check_enable is 0."""
    is_derived = name == b"EVAL" and re.search(rb"redis\.call\('\w+', (?!KEYS\[)", arguments[0])
    return is_derived and _refusal(
        "bad lua script for redis cluster, all the keys that the script uses "
        "should be passed using the KEYS array"
    )


def no_maxmemory(name, arguments):
    """Redis Cloud's INFO may lack it."""
    return name == b"INFO" and ["EVAL", _INFO_WITHOUT_MAXMEMORY, 0, *arguments]


class RentedProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target, rule=lambda name, arguments: None):
        """As with DNS or a virtual IP, open connections stay put when `target` changes."""
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.target, self._rule = self.server_address[1], target, rule
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        commands = hiredis.Reader()
        with contextlib.suppress(OSError), create_connection(("127.0.0.1", self.target)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is server:
                    client.sendall(data)
                    continue
                commands.feed(data)
                while command := commands.gets():
                    replaced = self._rule(command[0].upper(), command[1:])
                    server.sendall(hiredis.pack_command(tuple(replaced or command)))
