import gc
import os
import shutil
import signal
import ssl
import tempfile
from functools import partial

import pytest
import trustme
from hypothesis import HealthCheck, settings

import spider
from spider.browser import finding
from spider.browser.chromium import UNWANTED_FEATURES
from spider.frontier import pace
from tests.support.network import NameServer
from tests.support.nginx import Nginx
from tests.support.web import Site

IN_MEMORY, ROOM_NEEDED = "/dev/shm", 4 * 1024**3

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=20_000
)
settings.load_profile(os.environ.get("SPIDER_HYPOTHESIS", "seeded"))

# A shell starts a background job with SIGINT ignored, and the commands that we interrupt would
# inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    """Crawls wait for the disk at each commit, so the tests' files lie in memory if they can."""
    if "TMPDIR" not in os.environ and os.access(IN_MEMORY, os.W_OK):
        can_run_programs = not os.statvfs(IN_MEMORY).f_flag & os.ST_NOEXEC
        if can_run_programs and shutil.disk_usage(IN_MEMORY).free > ROOM_NEEDED:
            os.environ["TMPDIR"] = tempfile.tempdir = IN_MEMORY


def pytest_collection_finish():
    """As the command does. Else each full collection looks through all the tests' objects."""
    gc.set_threshold(50_000)
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, tmp_path_factory, monkeypatch):
    """No proxy, login or spider.conf of the developer's applies, and retries here are quick."""
    if "chromium" not in request.fixturenames:
        monkeypatch.setenv("SPIDER_CHROMIUM", "no-chromium")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setattr(pace, "FIRST_BACKOFF", 0.01)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def crawl(out):
    def crawl(*sites, **options):
        urls = [site if isinstance(site, str) else site.url() for site in sites]
        return spider.crawl(urls, **{"out": out} | options)

    return crawl


def _needed(*names):
    """The first of these programs that is installed. Only outside CI may a test go without."""
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return program


def _factory(make):
    made = []
    yield lambda *arguments, **options: made.append(make(*arguments, **options)) or made[-1]
    for server in made:
        server.close()


@pytest.fixture
def serve():
    yield from _factory(Site)


@pytest.fixture
def name_server():
    yield from _factory(NameServer)


@pytest.fixture
def certify(tmp_path):
    """Gives a server's TLS context for some names. The authority is in ./ca.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def certify(*names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names).configure_cert(context)
        return context

    return certify


@pytest.fixture
def nginx(tmp_path):
    """Starts one with these lines in its server block, and gives it."""
    program = _needed("nginx", "/usr/sbin/nginx")
    yield from _factory(partial(Nginx, program, tmp_path))


@pytest.fixture
def chromium():
    """Only with this is Chromium at hand for crawls, which then run scripts by default."""
    _needed(*finding.SHELLS, *finding.NAMES)


@pytest.fixture(params=[finding.NAMES, finding.SHELLS], ids=["whole", "shell"])
def each_chromium(request, chromium, monkeypatch):
    """What keeps a site safe must hold in both builds."""
    monkeypatch.setenv("SPIDER_CHROMIUM", _needed(*request.param))


@pytest.fixture(scope="session")
def browser():
    chromium = _needed(*finding.SHELLS, *finding.NAMES)
    from playwright.sync_api import sync_playwright

    flags = [
        "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-quic",
        "--no-proxy-server",
        "--disable-gpu",
        f"--disable-features={','.join(UNWANTED_FEATURES)}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def tab(browser):
    """A page that notes its console errors in `errors` and its requests in `requested`."""
    with browser.new_context() as context:
        page = context.new_page()
        page.errors, page.requested = [], []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
