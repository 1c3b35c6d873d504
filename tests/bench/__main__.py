"""make bench [ARGS="NAME... [--tools a,b] [--latency MS] [--runs N]"]

A NAME is a site to race over (python, postgres, java, tree:PAGES) or a trial. Without any, it runs
the standard races and every trial. Set TMPDIR to a RAM disk to keep the disk out of the figures.
It needs Debian's nginx-light, libnginx-mod-http-echo, time, wget, wget2, httrack, caddy and the
manuals.
"""

import argparse
import shutil
import sys

from tests.bench import history, http2, trials
from tests.bench.race import race
from tests.bench.sites import MANUALS

TRIALS = trials.TRIALS | history.TRIALS | http2.TRIALS

STANDARD = [  # a site, its latency, whether it has TLS and HTTP/2, and the requests in flight
    ("postgres", 80, True, 0),
    ("python", 80, True, 0),
    ("postgres", 80, True, 32),
    ("postgres", 20, False, 8),
    ("python", 20, False, 8),
    ("python", 0, False, 8),
    ("java", 0, False, 8),
    ("tree:20000", 0, False, 8),
]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"trials: {', '.join(TRIALS)}")
    parser.add_argument("--tools", default="spider,wget,wget2")
    parser.add_argument("--latency", type=int, default=0, metavar="MS")
    parser.add_argument("--https", action="store_true", help="TLS, with HTTP/2 on offer")
    parser.add_argument("--in-flight", type=int, default=8, help="0 for each tool's default")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    tools = arguments.tools.split(",")
    if missing := [
        tool for tool in {"nginx", "time", *tools} - {"spider"} if not shutil.which(tool)
    ]:
        sys.exit(f"first install {', '.join(missing)}: see --help")
    for site, latency, https, in_flight in () if arguments.names else STANDARD:
        race(site, tools, latency, arguments.runs, https, in_flight)
    for name in arguments.names or TRIALS:
        if name in TRIALS:
            TRIALS[name]()
        elif name in MANUALS or name.startswith("tree:"):
            race(
                name, tools, arguments.latency, arguments.runs, arguments.https, arguments.in_flight
            )
        else:
            parser.error(f"no site or trial is called {name}")


if __name__ == "__main__":  # Dask's workers import this module again
    main()
