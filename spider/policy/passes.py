"""The states of a pass, and what a run does in each.

A *pass* is one crawl or one update, however many runs it takes.
"""

from enum import Enum, StrEnum, auto


class PassState(StrEnum):
    """The crawl db stores these words."""

    AT_REST = "at rest"  # Its last run ended in good order, though URLs may still wait.
    RUNNING = "running"  # A run is under way, or was killed.
    TAKEN_BACK = "taken back"  # It was undone or held back, so it is never resumed.


class PassEvent(Enum):
    RUN_BEGINS = auto()
    RUN_ENDS = auto()
    TAKE_BACK = auto()


class Asked(Enum):
    """What the options ask of a run."""

    NOTHING = auto()
    DUE = auto()  # --due
    REFRESH = auto()  # --refresh, or a WARC file that needs every body


class Want(Enum):
    """Which of the known URLs a run asks for."""

    UNFINISHED = auto()  # what has not had its turn, and what failed
    SCHEDULED = auto()  # strictly by the clock, as rounds need if they are ever to end
    DUE = auto()
    EVERYTHING = auto()


AT_REST, RUNNING, TAKEN_BACK = PassState
RESUME, BEGIN = False, True

MOVES = {  # state: the state after RUN_BEGINS, after RUN_ENDS, and after TAKE_BACK
    AT_REST: (RUNNING, AT_REST, TAKEN_BACK),
    RUNNING: (RUNNING, AT_REST, TAKEN_BACK),
    TAKEN_BACK: (RUNNING, TAKEN_BACK, TAKEN_BACK),
}
PLANS = {  # asked: the plan if the pass is unfinished, and the plan if it is over
    Asked.NOTHING: ((RESUME, Want.UNFINISHED), (BEGIN, Want.EVERYTHING)),
    Asked.DUE: ((RESUME, Want.DUE), (BEGIN, Want.DUE)),
    Asked.REFRESH: ((BEGIN, Want.EVERYTHING), (BEGIN, Want.EVERYTHING)),
}


def state_after(state: PassState, event: PassEvent) -> PassState:
    return MOVES[state][list(PassEvent).index(event)]


def plan(state: PassState, asked: Asked, *, has_work_left: bool) -> tuple[bool, Want]:
    """Whether the run begins a new pass, and what it wants."""
    if_unfinished, if_over = PLANS[asked]
    is_unfinished = state == RUNNING or (state == AT_REST and has_work_left)
    return if_unfinished if is_unfinished else if_over
