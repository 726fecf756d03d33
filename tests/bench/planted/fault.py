"""What a planted fault is: its kind, its depth, how it is planted, and the steps by which a user meets it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

Step = Mapping[str, object]


class Kind(StrEnum):
    THROWS = "handler throws"
    SERVER_ERROR = "5xx"
    MISSING_FILE = "missing file"
    BROKEN_LINK = "broken link"
    DEAD = "dead control"
    NO_ANSWER = "request never answers"
    EMPTY = "empty pane"
    RAW_TEXT = "raw value in text"
    COVERED = "covered control"
    CUT_OFF = "cut-off control"
    TRAP = "dialog cannot be left"
    LOST_SAVE = "lost save"
    LOST_INPUT = "lost input"


class Depth(StrEnum):
    LANDING = "landing page"
    SECTION = "one level down"
    DETAIL = "two or more levels down"
    MENU = "menu"
    DIALOG = "dialog"
    TAB = "tab or panel"
    GESTURE = "hover, key, right click or upload"
    SUBMIT = "after a submit"
    RECORD = "created record"


@dataclass(frozen=True)
class OnRequest:
    """A fault that the proxy causes. `path` is a pattern for the path and query, and `body` one for the body."""

    method: str
    path: str
    body: str = ""
    #: The proxy answers with this status in place of the app. With no status and no field, it never answers.
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    #: The body of an answer that is not an error.
    content: str = ""
    #: The app gets the form without this field, if it is filled in.
    drops_field: str = ""


@dataclass(frozen=True)
class InPage:
    """A fault that plant.js causes, in the elements that match `css` and `text` on the pages that match `page`."""

    effect: Literal["throw", "swallow", "rewrite", "empty", "cover", "clip", "trap", "forget"]
    css: str
    page: str = ""
    text: str = ""
    #: When "throw" and "forget" act. With "shown", "forget" acts as soon as the field appears.
    event: str = "click"
    #: The message of "throw", or the text that "rewrite" puts in place of `text`.
    value: str = ""
    #: The ways out that "trap" blocks, or the field that "forget" empties if that is not the element itself.
    other: str = ""


@dataclass(frozen=True)
class Fault:
    name: str
    kind: Kind
    depth: Depth
    plant: OnRequest | InPage
    #: A pattern for the words by which a finding would name the path, message, text or control at fault.
    subject: str
    #: Flow steps from the start page, signed in.
    steps: Sequence[Step]


def throws(name: str, depth: Depth, function: str, css: str, steps: Sequence[Step], **where: str) -> Fault:
    plant = InPage("throw", css, value=f"{function} is not a function", **where)
    return Fault(name, Kind.THROWS, depth, plant, function, steps)


def tap(label: str, role: str = "link") -> Step:
    return {"tap": {"role": role, "label": label, "index": 0}}


def tap_css(css: str) -> Step:
    return {"tap": {"css": css, "index": 0}}


def fill(css: str, value: str) -> Step:
    return {"type": {"field": {"css": css, "index": 0}, "value": value}}


def upload(css: str) -> Step:
    """The file is one that the check of the faults writes beside its Flow."""
    return {"upload": {"field": {"css": css, "index": 0}, "file": "notes.txt"}}
