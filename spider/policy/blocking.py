"""Whether a site has blocked the crawl, as opposed to keeping some of its pages private."""

from spider.content.urls import folder_of
from spider.policy import reasons
from spider.policy.reasons import Reason

CHECKS_IN_A_ROW = 3
REFUSALS_IN_A_ROW = 10
REFUSALS_IN_ONE_FOLDER = 100  # fewer, in a folder of which we have nothing, are a private corner


class Refusals:
    """The 403s and bot checks that one host has answered with, in one run."""

    def __init__(self) -> None:
        self.ids: list[int] = []  # of all the URLs that it has refused
        self.example = ""
        self.has_bot_check = False
        self.in_a_row: list[str] = []
        self._checks_in_a_row = 0

    def note_welcome(self) -> None:
        self.in_a_row.clear()
        self._checks_in_a_row = 0

    def note_refusal(self, id: int, url: str, reason: Reason, *, is_new: bool) -> None:
        """One that is not new says nothing of this run: that page may always have been private."""
        self.ids.append(id)
        self.example = f"{url} answers with {reason}"
        if is_new or reason == reasons.BOT_CHECK:
            self.in_a_row.append(url)
        if reason == reasons.BOT_CHECK:
            self._checks_in_a_row += 1
            self.has_bot_check = True

    @property
    def total(self) -> int:
        return len(self.ids)

    @property
    def folder(self) -> str:
        """The narrowest that holds all those in a row."""
        first, *others = self.in_a_row
        folder = folder_of(first)
        while folder.count("/") > 3 and not all(url.startswith(folder) for url in others):
            folder = folder_of(folder[:-1])
        return folder

    def is_block(self, *, in_private_corner: bool) -> bool:
        most = REFUSALS_IN_ONE_FOLDER if in_private_corner else REFUSALS_IN_A_ROW
        return len(self.in_a_row) >= most or self._checks_in_a_row >= CHECKS_IN_A_ROW

    def outnumber(self, saved_pages: int) -> bool:
        return self.total >= REFUSALS_IN_A_ROW and self.total > saved_pages
