"""Random sites in made-up languages, whose families of URLs hide some text of their own."""

import itertools
import random
from urllib.parse import parse_qsl

from tests.support.web import Reply, page

SHAPES = ("sort", "filter", "folder", "date", "number", "hash")
WAYS = ("listed", "chain", "tree")
ENDLESS = ("calendar", "filters", "nesting", "inventions")


class RandomSite:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        consonants, vowels = self.dice.sample("bdfgklmnprstvz", 8), self.dice.sample("aeiouy", 4)
        self._syllables = ["".join(each) for each in itertools.product(consonants, vowels)]
        self._taken = set()
        self._months = [self.word() for _ in range(12)]
        self._nothing = f"<p>{self.words(4)}</p>"
        self._endless = {}  # by the start of their paths
        self.hidden = {}  # by path
        self.members = []
        self.routes = {"*": self._answer_without_end}
        self._rows, folder = [], self.word()
        for _ in range(12):
            name = self.word()
            self.routes[f"/{folder}/{name}"] = page(text=f"<h1>{name}</h1><p>{self.words(20)}</p>")
            self._rows.append(f"<li><a href=/{folder}/{name}>{name}</a> {self.words(3)}</li>")
        self.routes["/"] = page(text="".join(self._rows))

    def word(self):
        """One that the site has not had."""
        while (word := "".join(self.dice.choices(self._syllables, k=4))) in self._taken:
            pass
        self._taken.add(word)
        return word

    def words(self, count):
        return " ".join(self.word() for _ in range(count))

    def add_family(self, shape, way, size, hiding):
        """So many members hide a text of their own. The others say nothing new."""
        members = dict(itertools.islice(self._members_of(shape), size))
        paths = list(members)
        for path in self.dice.sample(paths, hiding):
            self.hidden[path] = self.words(3)
            members[path] += f"<p>{self.hidden[path]}</p>"
        fan = {"listed": 0, "chain": 1, "tree": 3}[way]
        for at, path in enumerate(paths):
            self.routes[path] = page(*paths[at * fan + 1 :][:fan], text=members[path])
        self.routes["/"] += page(*(paths[:1] if fan else paths))
        self.members += paths

    def _members_of(self, shape):
        place, name, dice = self.word(), self.word(), self.dice
        for n in itertools.count():
            some_rows = "".join(dice.sample(self._rows, 5))
            year, month = divmod(n, 12)
            yield {
                "sort": (f"/?{name}={self.word()}", "".join(dice.sample(self._rows, 12))),
                "filter": (f"/{place}?{name}={self.word()}&{place}={n % 3}", some_rows),
                "folder": (f"/{place}/{self.word()}/", some_rows),
                "date": (
                    f"/{place}/{1990 + year}/{month + 1:02}",
                    f"<h1>{self._months[month]} {1990 + year}</h1>{self._nothing}",
                ),
                "number": (f"/{place}.php?{name}={n}", self._nothing),
                "hash": (f"/{place}?{name}={dice.getrandbits(128):032x}", self._nothing),
            }[shape]

    def add_endless(self, kind):
        place, names = f"/{self.word()}/", [self.word() for _ in range(4)]

        def calendar(path):
            n = int(path.partition("=")[2] or 24_000)
            onward = (f"{place}?{names[0]}={n + step}" for step in (-1, 1))
            return page(*onward, text=f"<h1>{self._months[n % 12]} {n // 12}</h1>")

        def filters(path):
            chosen = len(parse_qsl(path.partition("?")[2]))
            onward = (f"{path}{'&' if chosen else '?'}{name}={chosen}" for name in names)
            return page(*onward, text="".join(random.Random(path).sample(self._rows, 4)))

        def nesting(path):
            return page(*(f"{name}/" for name in names[:2]), text=self._nothing)

        def inventions(path):
            dice = random.Random(path)
            words = ["".join(dice.choices(self._syllables, k=5)) for _ in range(20)]
            return page(*(place + word for word in words[:3]), text=f"<p>{' '.join(words)}</p>")

        kinds = {each.__name__: each for each in (calendar, filters, nesting, inventions)}
        self._endless[place] = kinds[kind]
        self.routes["/"] += page(place)

    def _answer_without_end(self, request):
        for place, answer in self._endless.items():
            if request.path.startswith(place):
                return answer(request.path)
        return Reply("", 404)

    def lost_from(self, out):
        """The paths whose text is in no file of that mirror."""
        saved = "".join(path.read_text() for path in out.glob("127*/**/*.html") if path.is_file())
        return [path for path, text in self.hidden.items() if text not in saved]
