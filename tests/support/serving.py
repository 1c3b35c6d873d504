"""`spider serve`, inside the test's own process."""

import http.client
import threading
from contextlib import contextmanager

from spider.db.crawldb import CrawlDb
from spider.views.serve import MirrorServer


@contextmanager
def served(out, missing=None, at=None):
    with CrawlDb(str(out), at=at) as db:
        server = MirrorServer(db, None, 0, ([] if missing is None else missing).append)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(server, target, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", target, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response
