"""Real manuals and generated sites, served by nginx on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import trustme

ADDRESS = "127.0.8.1"  # some manuals link to ports of 127.0.0.1, and wget would follow them
MANUALS = {  # name: Debian package, and the folder that holds its index.html
    "python": ("python3.11-doc", "html"),
    "postgres": ("postgresql-doc-15", "html"),
    "java": ("openjdk-17-doc", "api"),
}
NGINX = """
load_module modules/ngx_http_echo_module.so;
daemon off; master_process off; pid {work}/nginx.pid; error_log {work}/error.log crit;
events {{ worker_connections 4096; }}
http {{
  types {{ text/html html; text/css css; text/javascript js; image/png png;
           image/svg+xml svg; image/gif gif; text/plain txt; }}
  default_type application/octet-stream;
  log_format brief '$status $request_uri'; access_log {work}/access.log brief;
  sendfile on; keepalive_requests 100000;
  server {{ listen {address}:{port}{tls}; root {root}; {locations} }}
}}
"""
TLS = " ssl http2; ssl_certificate {pem}; ssl_certificate_key {pem}"
DELAYED = "location / {{ echo_sleep {seconds}; echo_exec @file; }} location @file {{ }}"


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def locate(site, work):
    """The root folder of a manual, or of `tree:PAGES`."""
    if site.startswith("tree:"):
        return grow_tree(work / "tree", int(site.removeprefix("tree:")))
    package, folder = MANUALS[site]
    listing = subprocess.run(["dpkg", "-L", package], capture_output=True, text=True).stdout
    fronts = [line for line in listing.splitlines() if line.endswith(f"/{folder}/index.html")]
    return Path(fronts[0]).parent if fronts else sys.exit(f"first run: apt-get install {package}")


def grow_tree(root, pages):
    """Pages of 2 kB, each linking to ten children and ten far-off pages."""

    def name(n):
        return f"d{n // 1000}/p{n}.html" if n else "index.html"

    for n in range(pages):
        children = [child for child in range(10 * n + 1, 10 * n + 11) if child < pages]
        others = [(n * 7919 + k * 104729) % pages for k in range(10)]
        links = "".join(f'<li><a href="/{name(to)}">{to}</a>' for to in children + others)
        (page := root / name(n)).parent.mkdir(parents=True, exist_ok=True)
        page.write_text(f"<!doctype html><title>{n}</title><p>{'words ' * 200}<ul>{links}</ul>")
    return root


def certify(work):
    """Returns the file of a key and its certificate. The authority is in `work`/ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(work / "ca.pem")
    authority.issue_cert(ADDRESS).private_key_and_cert_chain_pem.write_to_path(work / "site.pem")
    return work / "site.pem"


@contextmanager
def nginx(root, work, latency_ms=0, https=False):
    """Yields the front page's URL. Requests are logged in `work`/access.log."""
    with socket.create_server((ADDRESS, 0)) as probe:
        port = probe.getsockname()[1]
    locations = DELAYED.format(seconds=latency_ms / 1000) if latency_ms else ""
    tls = TLS.format(pem=certify(work)) if https else ""
    (conf := work / "nginx.conf").write_text(
        NGINX.format(work=work, address=ADDRESS, port=port, tls=tls, root=root, locations=locations)
    )
    with subprocess.Popen(["nginx", "-c", conf]) as server:
        try:
            for _ in range(100):
                with suppress(OSError), socket.create_connection((ADDRESS, port)):
                    break
                time.sleep(0.05)
            else:
                sys.exit("nginx did not start")
            yield f"{'https' if https else 'http'}://{ADDRESS}:{port}/index.html"
        finally:
            server.terminate()
