"""MariaDB with a binlog."""

import getpass
import os
import shutil

import pymysql

from tests.support.ports import free_port
from tests.support.process import Process, run


class MariaDb(Process):
    def __init__(self, folder):
        self.port = free_port()
        data = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"]
        server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        network = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={folder / 's'}"]
        binlog = ["--log-bin=binlog", "--binlog-format=row", "--server-id=1"]
        super().__init__(folder, [server, *data, *network, *binlog])
        run("mariadb-install-db", *data, "--auth-root-authentication-method=normal")

    def is_ready(self):
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def connect(self, database=None):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=database)
