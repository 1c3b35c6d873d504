"""Furniture: the menus, footers, counters and build dates that many pages of one site share.

All else is a page's *own text*. A line is *shared* if half of the site's pages have it, or half of
those that have anything in its place. It is furniture

- in a region that calls itself a menu, a footer or the like, or that lies outside <main>, if that
  region has shared lines, figures aside, and little else;
- elsewhere, if it is shared with its figures, and stands before or after the page's own text.

So a counter in the footer is furniture, and "Price: 12" under each product is not. In doubt a line
is the page's own.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from spider.content.layout import TITLE, Layout, Line, Region

FEWEST_PAGES = 3  # that can share anything
A_CAPTION = 200  # characters that may be the page's own in furniture, as its neighbours' titles are
WORDS_OF_A_NOTICE = 8
_FIGURES = re.compile(r"(?<!\S)[^\s\d]*+\d\S*+")


def skeleton_of(text: str) -> str:
    """Without the words that have figures."""
    return _FIGURES.sub("#", text)


class Furniture:
    """Of one site, as a sample of its pages shows it. It does not change once made."""

    def __init__(self, sample: Iterable[Layout]) -> None:
        self._pages = 0
        self._places, self._forms = Counter[int](), Counter[tuple[str, bool, int]]()
        self._placed, self._skeletons = Counter[tuple[int, str]](), Counter[tuple[int, str]]()
        for layout in sample:
            self._pages += 1
            self._places.update({line.place for line in layout.lines})
            self._forms.update({line.form for line in layout.lines})
            self._placed.update({(line.place, line.text) for line in layout.lines})
            self._skeletons.update({(line.place, skeleton_of(line.text)) for line in layout.lines})
        for counts in (self._forms, self._placed, self._skeletons):
            for rare in [key for key, count in counts.items() if count < FEWEST_PAGES]:
                del counts[rare]

    def commonest(self) -> list[str]:
        """It stays the same for as long as the site's look does."""
        return sorted(form[0] for form, pages in self._forms.items() if pages >= self._pages / 2)

    def is_everywhere(self, line: Line) -> bool:
        return self._forms[line.form] >= max(self._pages / 2, FEWEST_PAGES)

    def is_shared(self, line: Line) -> bool:
        is_in_its_place = self._is_most(self._placed[line.place, line.text], line.place)
        return is_in_its_place or self.is_everywhere(line)

    def is_shared_figures_aside(self, line: Line) -> bool:
        return self._is_most(self._skeletons[line.place, skeleton_of(line.text)], line.place)

    def has_place(self, place: int) -> bool:
        return self._places[place] >= FEWEST_PAGES

    def is_on_many(self, line: Line) -> bool:
        return self._forms[line.form] >= self._pages / 4

    def _is_most(self, pages: int, place: int) -> bool:
        return pages > 0 and pages >= self._places[place] / 2

    def sort(self, layout: Layout) -> "Sorting":
        return Sorting(self, layout)


class Sorting:
    """Which lines of one page are furniture, and which of its regions as a whole."""

    def __init__(self, furniture: Furniture, layout: Layout) -> None:
        self._furniture, self._layout, lines = furniture, layout, layout.lines
        self.is_furniture = [False] * len(lines)
        self.regions: list[Region] = []
        self.is_shared = shared = list(map(furniture.is_shared, lines))
        alike = [
            same or furniture.is_shared_figures_aside(line)
            for line, same in zip(lines, shared, strict=True)
        ]
        pairs = list(zip(lines, alike, strict=True))
        self._sum_shared, self._sum_alike = _sums(shared), _sums(alike)
        self._sum_own = _sums(
            0 if same or line.is_links or line.place == TITLE else len(line.text)
            for line, same in pairs
        )
        self._sum_titles = _sums(
            line.heading == 1 and not same for line, same in zip(lines, shared, strict=True)
        )
        self._sort_regions()
        self._sort_lines()
        if all(self.is_furniture[layout.root.start :]) and not self._sum_own[-1]:
            self._spare_what_is_not_framing()

    def _sort_regions(self) -> None:
        todo = list(self._layout.root.children)
        while todo:
            if self._is_furniture(region := todo.pop()):
                self._take(region)
            else:
                todo += region.children

    def _take(self, region: Region) -> None:
        self.regions.append(region)
        self.is_furniture[region.start : region.end] = [True] * (region.end - region.start)

    def _is_furniture(self, region: Region) -> bool:
        layout, main, start, end = self._layout, self._layout.main, region.start, region.end
        own, shared = _within(self._sum_own, region), _within(self._sum_shared, region)
        holds_main = main and start <= main.start and main.end <= end
        if holds_main or _within(self._sum_titles, region) or own > self._room_in(region):
            return False
        is_alike = _within(self._sum_alike, region) > 0
        if main and main.start <= start and end <= main.end:
            return (region.is_navigation and shared > 0) or self._follows_the_article(region)
        if region.is_framing or main:
            leads_on = region.is_navigation or (region.is_framing and not own)
            return is_alike or (leads_on and self._furniture.has_place(layout.lines[start].place))
        is_last = end == len(layout.lines) and self._sum_own[start] > 0
        is_under_rule = layout.last_rule is not None and start >= layout.last_rule
        is_menu = 2 * shared >= end - start > 2 and layout.lines[end - 1].is_links
        is_footer = (is_last and shared and end - start > 1) or (is_under_rule and is_alike)
        is_around = not self._sum_own[start] or self._sum_own[end] == self._sum_own[-1]
        return not own and is_around and bool(is_footer or is_menu) and self._is_common(region)

    def _follows_the_article(self, region: Region) -> bool:
        """As the links to the next post do, or to related ones, or a footer with a counter."""
        article, lines = self._layout.article, self._layout.lines
        if not article or region.start < article.end:
            return False
        is_alike = _within(self._sum_alike, region) > 0
        if region.is_navigation or region.tag == "footer":
            is_usual = self._furniture.has_place(lines[region.start].place)
            return is_alike or (region.is_navigation and is_usual)
        is_list = lines[region.end - 1].is_links and self.is_shared[region.start]
        return is_list and not _within(self._sum_own, region)

    def _room_in(self, region: Region) -> float:
        """For text of the page's own. A region that has it all is the page, whatever its name."""
        total = self._sum_own[-1]
        if region.is_navigation:
            return max(A_CAPTION, total / 2)
        return min(max(A_CAPTION, total / 4 * region.is_framing), max(total - 1, 0))

    def _is_common(self, region: Region) -> bool:
        lines = self._layout.lines[region.start : region.end]
        is_counter = len(lines) == 1 and not self.is_shared[region.start]
        return is_counter or any(map(self._furniture.is_on_many, lines))

    def _sort_lines(self) -> None:
        lines, furniture = self._layout.lines, self._furniture
        own = [
            at
            for at, line in enumerate(lines)
            if not (self.is_shared[at] or self.is_furniture[at] or line.place == TITLE)
        ]
        worded = [at for at in own if not lines[at].is_links] or own
        first, last = (worded[0], worded[-1]) if worded else (len(lines), -1)
        while 0 <= last < len(lines) - 1 and self._goes_on_after(last):
            last += 1
        for at, line in enumerate(lines):
            if self.is_furniture[at] or not self.is_shared[at] or line.is_code:
                continue
            heads_own = line.heading and own and at < own[-1] and at > first
            if not first <= at <= last:
                self.is_furniture[at] = furniture.is_on_many(line) and not heads_own
            elif furniture.is_everywhere(line) and not line.heading:
                is_notice = len(line.text.split()) >= WORDS_OF_A_NOTICE
                self.is_furniture[at] = is_notice or line.is_links

    def _goes_on_after(self, at: int) -> bool:
        """With the next item of its list or, within <main>, with the next of its paragraphs."""
        line, following = self._layout.lines[at : at + 2]
        main = self._layout.main
        is_in_main = main is not None and main.start <= at < main.end - 1
        is_sibling = following.place == line.place and not following.is_links
        return is_sibling and (line.is_item or is_in_main)

    def _spare_what_is_not_framing(self) -> None:
        """The site's pages may all be alike, and still each has its text."""
        regions, self.regions = self.regions, []
        self.is_furniture = [False] * len(self.is_furniture)
        for region in regions:
            if region.is_framing:
                self._take(region)


def _sums(values: Iterable[int]) -> list[int]:
    return list(accumulate(values, initial=0))


def _within(sums: list[int], region: Region) -> int:
    return sums[region.end] - sums[region.start]
