"""One line of the results."""
import dataclasses
from statistics import median

COLUMNS = "  {:44} {:>28} {:>28} {:>8} {:>7}  {}"
HEADING = COLUMNS.format("", "functop: median (range)", "peer", "ratio", "limit", "")


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values):
    extremes = f" ({_number(min(values))}..{_number(max(values))})" if len(values) > 1 else ""
    return _number(median(values)) + extremes if values else ""


@dataclasses.dataclass
class Figure:
    """The limit is on the ratio of the medians; without a peer, on functop's median."""
    title: str
    ours: list
    theirs: list = ()
    limit: float = None

    def __str__(self):
        judged = median(self.ours) / (median(self.theirs) if self.theirs else 1)
        return COLUMNS.format(self.title, _spread(self.ours), _spread(self.theirs),
                              _number(judged) if self.theirs else "",
                              "" if self.limit is None else _number(self.limit),
                              self._verdict(judged)).rstrip()

    def _verdict(self, judged):
        if self.limit is None:
            return ""
        if judged <= self.limit:
            return "held"
        best = min(self.ours) / (max(self.theirs) if self.theirs else 1)
        return "missed, within the spread" if best <= self.limit else "MISSED"


def columns(runs):
    """From a tuple for each run to a list for each figure."""
    return map(list, zip(*runs))
