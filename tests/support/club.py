"""A club's site. Its front page is public, and only a member sees the way to the minutes."""

from tests.support.web import Reply, page, prose

SESSION = "90d3b1e7c4aa52f8"
NEWS = [f"/news{n}.html" for n in range(6)]


class Club:
    """A route for "*". It answers as a proxy too, so that a stored mirror's host has no port."""

    def __init__(self, greeting="Hello, member."):
        self.sessions, self.greeting, self.private = {SESSION}, greeting, {}

    def __call__(self, request):
        path = request.path.removeprefix("http://club.test")
        pages = {name: prose(name) for name in NEWS} | {"/": page(*NEWS, text=prose("club"))}
        if any(f"sid={each}" in request.headers.get("cookie", "") for each in self.sessions):
            home = page(*NEWS, "/minutes.html", "/k.php", text=self.greeting + prose("club"))
            pages |= {"/": home, "/minutes.html": prose("minutes"), "/k.php": "k"} | self.private
        return pages.get(path, Reply("missing", 404))


def cookie_file(path, value=SESSION, domain="127.0.0.1", expiry=0):
    path.write_text(f"{domain}\tFALSE\t/\tFALSE\t{expiry}\tsid\t{value}\n")
    return path
