"""A stock PostgreSQL of a test's own."""
import shutil
import signal
import subprocess
from pathlib import Path

from guest.slowness import SlowCase
from harness.waiting import wait_until


class PostgresCase(SlowCase):
    SPEC = "usdt:postgresql:query__start until=usdt:postgresql:query__done by=arg0:str slow=100ms"
    BLOCKED = "update stock set count = count - 1 where id = 7;"

    def start_server(self):
        """Runs a copy of the server, which nobody else can be running, on a Unix socket."""
        servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        if not servers:
            self.skipTest("PostgreSQL is not installed")
        self.tools, home = servers[-1].parent, self.folder / "database"
        home.mkdir()
        shutil.chown(home, "nobody")
        self.folder.chmod(0o755)
        self.run_program(self.tools / "initdb", "-N", "-A", "trust", "-U", "tester", "--no-locale",
                         home / "data", user="nobody")
        # After a second, a timer would wake each waiter to look for a deadlock.
        server = self.start(self.copy(servers[-1]), "-D", home / "data", "-k", home, "-F",
                            "--listen_addresses=", "--deadlock_timeout=1h", user="nobody",
                            stderr=subprocess.DEVNULL)
        # Killed, it would leave its shared memory behind.
        self.addCleanup(lambda: (server.send_signal(signal.SIGQUIT), server.wait()))
        self.env = {"PGHOST": str(home), "PGUSER": "tester", "PGDATABASE": "postgres"}
        wait_until(lambda: not self.run_program(self.tools / "pg_isready", env=self.env,
                                                status=None).returncode, "the server")
        return server

    def session(self):
        return self.start(self.tools / "psql", "-XqAt", env=self.env, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE)

    def send(self, session, statements):
        print(statements, file=session.stdin, flush=True)

    def ask_server(self, session, query):
        self.send(session, query)
        return session.stdout.readline().strip()
