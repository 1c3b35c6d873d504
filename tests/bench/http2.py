"""Trials over HTTP/2: that it gives the same mirror whatever happens, and that it stays polite."""

import heapq
import json
import os
import random
import socket
import ssl
import subprocess
import time
from contextlib import suppress
from functools import partial
from statistics import mean
from urllib.parse import unquote

from tests.bench.sites import ADDRESS, certify, locate, nginx, scratch
from tests.bench.trials import big_file, crawl, kills
from tests.support.http2 import DROP, GO_AWAY, LATE, RESET, STALL, Mishap, with_http2
from tests.support.mirrors import files
from tests.support.web import Reply, Site


def compare(name, url, work):
    done, _ = crawl(url, work, f"{name}-2"), crawl(url, work, f"{name}-1", "--no-http2")
    new, old = files(work / f"{name}-2"), files(work / f"{name}-1")
    print(f"{name}: {len(new):,} files, exit {done.status}; as over HTTP/1.1: {new == old}")


def h2_servers():
    with scratch() as work:
        with nginx(root := locate("python", work), work, https=True) as url:
            compare("nginx", url, work)
        with socket.create_server((ADDRESS, 0)) as probe:
            port = probe.getsockname()[1]
        pem = str(certify(work))
        server = {
            "listen": [f"{ADDRESS}:{port}"],
            "protocols": ["h1", "h2"],
            "automatic_https": {"disable": True},
            "tls_connection_policies": [{}],
            "routes": [{"handle": [{"handler": "file_server", "root": str(root)}]}],
        }
        tls = {"certificates": {"load_files": [{"certificate": pem, "key": pem}]}}
        apps = {"http": {"servers": {"site": server}}, "tls": tls}
        (conf := work / "caddy.json").write_text(
            json.dumps({"admin": {"disabled": True}, "apps": apps})
        )
        home = os.environ | dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(work))
        with subprocess.Popen(
            ["caddy", "run", "--config", conf], env=home, stderr=subprocess.DEVNULL
        ) as caddy:
            for _ in range(100):
                with suppress(OSError), socket.create_connection((ADDRESS, port)):
                    break
                time.sleep(0.05)
            compare("caddy", f"https://{ADDRESS}:{port}/", work)
            caddy.terminate()


def manual(work):
    """The PostgreSQL manual on the scripted server, and the function that answers for it."""
    root, context = locate("postgres", work), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certify(work))

    def calm(request):
        file = root / unquote(request.path[1:])
        return file.read_bytes() if file.is_file() else Reply("", 404)

    return Site({"*": calm}, ADDRESS, with_http2(context)), calm


def h2_storm():
    """Resets, refusals, GOAWAYs, stalls and dropped connections on 10% of the requests."""
    dice = random.Random(1)

    def stormy(request):
        reply = calm(request)
        if request.version != "2" or dice.random() > 0.1:
            return reply
        cut = [Mishap(what, reply, after=100) for what in (RESET, DROP, STALL)]
        return dice.choice([*cut, Mishap(RESET, code=7), Mishap(GO_AWAY), Mishap(GO_AWAY, reply)])

    with scratch() as work:
        site, calm = manual(work)
        crawl(url := site.url("/index.html"), work, "calm", "--no-http2")
        site.routes, site.log = {"*": stormy}, []
        done = crawl(url, work, "out", "--retries", 8, "--timeout", 1)
        same = files(work / "out") == files(work / "calm")
    site.close()
    streams = sum(request.version == "2" for request in site.log)
    print(
        f"storm: {len(site.log):,} requests, {streams:,} of them streams, {done.wall:.0f} s, "
        f"exit {done.status}; same mirror: {same}"
    )


def h2_polite():
    """A server that works on four requests at a time, for 50 ms each."""
    free_at = [0.0] * 4

    def queued(request):
        heapq.heapreplace(free_at, done := max(free_at[0], now := time.monotonic()) + 0.05)
        return Mishap(LATE, calm(request), seconds=done - now)

    with scratch() as work:
        site, calm = manual(work)
        site.routes["*"] = queued
        done = crawl(site.url("/index.html"), work, "out")
    site.close()
    in_flight = [request.in_flight for request in site.log]
    print(
        f"four at a time: {done.wall:.1f} s; in flight, {mean(in_flight[100:]):.1f} on average "
        f"after the first hundred, and at most {max(in_flight)}"
    )


TRIALS = {trial.__name__: trial for trial in (h2_servers, h2_storm, h2_polite)}
TRIALS |= {"h2_kills": partial(kills, https=True), "h2_big_file": partial(big_file, https=True)}
