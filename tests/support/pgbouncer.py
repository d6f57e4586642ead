"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.http import wait_until
from tests.support.postgres import PASSWORD
from tests.support.programs import system_program
from tests.support.server import free_port

# Round robin gives each statement the session that the one before did not use.
CONFIGURATION = """
[databases]
pooled = host=127.0.0.1 port={postgres} dbname=pooled
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
server_round_robin = 1
"""


@contextmanager
def running_pgbouncer(postgres):
    """The URL of a new database behind the pooler."""
    with postgres.connect() as connection:
        connection.execute("CREATE DATABASE pooled")
    folder, port = postgres.account["cwd"], free_port()
    (folder / "users.txt").write_text(f'"statepath" "{PASSWORD}"\n')
    (folder / "pgbouncer.ini").write_text(CONFIGURATION.format(postgres=postgres.port, port=port))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [system_program("pgbouncer"), "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(command, **postgres.account) as process:
        try:
            wait_until(listens)
            yield f"postgresql://statepath:{PASSWORD}@127.0.0.1:{port}/pooled"
        finally:
            process.kill()
