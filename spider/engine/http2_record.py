"""How a server's HTTP/2 has done in this run, and whether to fall back on HTTP/1.1."""

from dataclasses import dataclass
from enum import Enum, auto

# So many bad signs in a row, and HTTP/1.1 is used. Fewer will do if it has never worked.
STRIKES_AT_FIRST, STRIKES = 3, 40


class Http2Signal(Enum):
    """What has just been learnt of a server's HTTP/2."""

    WORKS = auto()
    FAILED = auto()  # it has refused or reset a stream, or lost the connection
    BROKEN = auto()  # it does not keep to the protocol, or has asked for HTTP/1.1


@dataclass
class Http2Record:
    has_worked: bool = False
    is_given_up: bool = False
    strikes: int = 0

    def note(self, signal: Http2Signal) -> None:
        if signal is Http2Signal.WORKS:
            self.has_worked, self.strikes = True, 0
        else:
            self.strikes += 1
            most = STRIKES if self.has_worked else STRIKES_AT_FIRST
            self.is_given_up |= signal is Http2Signal.BROKEN or self.strikes >= most

    @property
    def is_to_blame(self) -> bool:
        """Whether a failure is more likely HTTP/2's than the URL's."""
        return self.is_given_up or not self.has_worked
