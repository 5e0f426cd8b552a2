"""A throwaway RabbitMQ on loopback."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from amqp import AMQPError, Connection

from tests.support import servers

PROGRAM = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")


class RabbitMq(servers.Server):
    def __init__(self, epmd_port):
        self.port, folder = servers.free_port(), servers.scratch_folder()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        own = {
            "NODENAME": "test@localhost",
            "NODE_IP_ADDRESS": "127.0.0.1",
            "NODE_PORT": self.port,
            "DIST_PORT": servers.free_port(),
            "MNESIA_BASE": folder,
            "LOG_BASE": folder,
            "ENABLED_PLUGINS_FILE": folder / "plugins",
            "SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
        }
        env = {f"RABBITMQ_{name}": str(value) for name, value in own.items()}
        env |= {"HOME": str(folder), "PATH": os.environ["PATH"], "ERL_EPMD_PORT": epmd_port}
        self.how = {"cwd": folder, "env": env | {"ERL_EPMD_ADDRESS": "127.0.0.1"}}

    def command(self):
        return [PROGRAM]

    def answers(self):
        try:
            with Connection(f"127.0.0.1:{self.port}"):
                return True
        except (OSError, AMQPError):
            return False


@contextmanager
def rabbitmq():
    # Erlang would otherwise leave its name server running as a daemon.
    port = str(servers.free_port())
    with subprocess.Popen(["epmd", "-address", "127.0.0.1", "-port", port]) as epmd:
        server = RabbitMq(port)
        try:
            yield server.start()
        finally:
            server.stop()
            epmd.terminate()
