"""What a page is made of. Every field is plain text, which the templates escape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from manypaths.report.charts.canvas import Canvas


@dataclass(frozen=True)
class Chart:
    """`reading` says how to read it. `height` is in inches; a `wide` chart takes a whole row where there is room."""

    kind: ClassVar[str] = "chart"

    title: str
    reading: str
    draw: Callable[["Canvas"], None]
    height: float = 2.9
    wide: bool = False


@dataclass(frozen=True)
class Mark:
    """A status in a table, shown by a sign and a word as well as a colour."""

    status: str
    text: str = ""


@dataclass(frozen=True)
class Table:
    """The first cell names its row. Without a `head` it is a list of facts."""

    kind: ClassVar[str] = "table"

    title: str
    reading: str
    head: Sequence[str]
    rows: Sequence[Sequence[str | Mark]]
    wide: bool = False
    prose: bool = False  # cells are sentences, not figures


@dataclass(frozen=True)
class Remarks:
    kind: ClassVar[str] = "remarks"
    wide: ClassVar[bool] = True

    title: str
    items: Sequence[str]
    verbatim: bool = False  # aligned text, folded away until it is asked for


Block = Chart | Table | Remarks


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    status: str | None
    lead: Sequence[str]
    blocks: Sequence[Block]
