"""A real nginx on loopback."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

CONF = """daemon off; {user} pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .; {http}
    server {{ listen 127.0.0.1:{port} {listen}; {lines} }}
}}"""


class Nginx:
    """It inherits a socket that listens already, so there is nothing to wait for."""

    def __init__(self, program, folder, lines, listen="", http=""):
        home = tempfile.mkdtemp(dir=folder)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            self.port = listener.getsockname()[1]
            user = "" if os.geteuid() else "user root;"  # or it could not read the test's files
            conf = CONF.format(user=user, port=self.port, lines=lines, listen=listen, http=http)
            Path(home, "nginx.conf").write_text(conf)
            self._process = subprocess.Popen(
                [program, "-e", "stderr", "-p", home, "-c", "nginx.conf"],
                env=os.environ | {"NGINX": f"{listener.fileno()};"},
                pass_fds=[listener.fileno()],
            )

    def close(self):
        self._process.terminate()
        self._process.wait()
