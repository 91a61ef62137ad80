"""Rate against budget, as an SVG that needs nothing else."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from ctxkit_evals.reports.comparison import Comparison, Score
from ctxkit_evals.reports.significance import CONFIDENCE
from ctxkit_indexers.phrases import counted, printable

# For a light and a dark background. Each has a contrast of 4.5 or more there, because labels share it.
_COLOURS = (
    ("#0b62d6", "#63aaff"),
    ("#bf4b00", "#ff9a52"),
    ("#16793a", "#52cc74"),
    ("#8546d4", "#c39bff"),
    ("#c81e4a", "#ff7d96"),
    ("#00767f", "#3fcfd6"),
    ("#856a00", "#e0c341"),
    ("#b0279a", "#f58ae0"),
    ("#7a4a32", "#cfa58c"),
    ("#566270", "#a9b4c0"),
)
_DASHES = ("none", "7 3", "2 3")
# The plot brings its own background, so it is legible even where a page's theme is not the system's.
_DARK = (
    "@media (prefers-color-scheme:dark){.plot{color:#e6edf3}.plot .paper{fill:#0d1117}"
    + "".join(f".plot .series{index}{{color:{dark}}}" for index, (_, dark) in enumerate(_COLOURS))
    + "}"
)
_LEFT, _TOP, _BELOW = 46, 62, 50
_LINE, _LABEL_GAP, _LEADER = 15, 4, 26
_CHARACTER = 7.6  # a generous mean width at 12 pixels


@dataclass(frozen=True, slots=True)
class _Axes:
    budgets: Sequence[int]
    right: float
    bottom: float

    def x(self, budget: int) -> float:
        first, last, here = (math.log(max(value, 1)) for value in (self.budgets[0], self.budgets[-1], budget))
        share = (here - first) / (last - first) if last > first else 0.5
        return _LEFT + (self.right - _LEFT) * (0.07 + 0.86 * share)

    def y(self, rate: float) -> float:
        return self.bottom - rate * (self.bottom - _TOP)


def plot(comparison: Comparison, width: int = 820) -> str:
    series = {
        index: scores
        for index, provider in enumerate(comparison.labels)
        if (scores := [score for score in comparison.scores if score.provider == provider])
    }
    columns = int(width * 0.3 / _CHARACTER)
    labels = {index: textwrap.wrap(_label(scores[-1]), columns) for index, scores in series.items()}
    label_width = _CHARACTER * max((len(line) for lines in labels.values() for line in lines), default=0)
    heights = {index: len(lines) * _LINE + _LABEL_GAP for index, lines in labels.items()}
    axes = _Axes(comparison.budgets, width - label_width - _LEADER - 8, _TOP + max(340, sum(heights.values())))

    svg = _canvas(comparison, width, axes)
    order = sorted(series, key=lambda index: -series[index][-1].rate)
    wanted = [axes.y(series[index][-1].rate) - heights[index] / 2 for index in order]
    tops = dict(zip(order, _apart(wanted, [heights[index] for index in order], axes.bottom + _LINE / 2), strict=True))
    dodge = min(4, 0.12 * (axes.right - _LEFT) / max(len(series), 1))  # So that intervals do not hide each other.
    for place, (index, scores) in reversed(list(enumerate(series.items()))):
        colour = index % len(_COLOURS)
        group = _add(svg, "g", class_=f"series{colour}", color=_COLOURS[colour][0], fill="currentColor")
        shift = dodge * (place - (len(series) - 1) / 2)
        _draw_series(group, scores, axes, shift, index)
        end = (axes.x(scores[-1].budget) + shift, axes.y(scores[-1].rate))
        _draw_label(group, labels[index], end, axes.right + _LEADER, tops[index])
    return tostring(svg, encoding="unicode") + "\n"


def _label(score: Score) -> str:
    return f"{score.rate:.0%} {printable(score.label)}"


def _apart(wanted: Sequence[float], heights: Sequence[int], bottom: float) -> list[float]:
    """The top of each label: where it wants to be, unless a neighbour or the edge is in the way."""
    tops, limit = [], float(_TOP - _LINE)
    for top, height in zip(wanted, heights, strict=True):
        tops.append(max(top, limit))
        limit = tops[-1] + height
    for index in reversed(range(len(tops))):
        tops[index] = bottom = min(tops[index], bottom - heights[index])
    return tops


def _canvas(comparison: Comparison, width: int, axes: _Axes) -> Element:
    height = round(axes.bottom + _BELOW)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"class": "plot", "width": str(width), "height": str(height), "color": "#1f2328"}
    svg.attrib |= {"font-family": "system-ui,Helvetica,Arial,sans-serif", "font-size": "12"}
    _add(svg, "title", "Share of tasks whose pack had every fact, against the token budget")
    _add(svg, "style", _DARK)
    _add(svg, "rect", class_="paper", width=width, height=height, rx=8, fill="#fff")
    frame = _add(svg, "g", fill="currentColor")
    _add(frame, "text", "Tasks whose pack had every fact", x=10, y=22, font_size=15, font_weight=600)
    subtitle = f"{counted(comparison.tasks, 'tasks')}; bars are {CONFIDENCE:.0%} intervals"
    _add(frame, "text", subtitle, x=10, y=40, opacity=0.75)
    for percent in range(0, 101, 20):
        y = axes.y(percent / 100)
        _add(frame, "line", x1=_LEFT, x2=axes.right, y1=y, y2=y, stroke="currentColor", opacity=0.12)
        _add(frame, "text", f"{percent}%", x=_LEFT - 6, y=y + 4, text_anchor="end")
    free_from = 0.0
    for budget in comparison.budgets:
        x, text = axes.x(budget), f"{budget // 1000}k" if budget and budget % 1000 == 0 else f"{budget:,}"
        _add(frame, "line", x1=x, x2=x, y1=axes.bottom, y2=axes.bottom + 5, stroke="currentColor", opacity=0.5)
        if x - len(text) * _CHARACTER / 2 >= free_from:
            _add(frame, "text", text, x=x, y=axes.bottom + 19, text_anchor="middle")
            free_from = x + len(text) * _CHARACTER / 2 + 4
    middle = (_LEFT + axes.right) / 2
    _add(frame, "text", "Budget in tokens (log scale)", x=middle, y=height - 11, text_anchor="middle", opacity=0.75)
    return svg


def _draw_series(group: Element, scores: Sequence[Score], axes: _Axes, shift: float, index: int) -> None:
    points = " ".join(f"{axes.x(score.budget) + shift:.1f},{axes.y(score.rate):.1f}" for score in scores)
    line = _add(group, "polyline", points=points, fill="none", stroke="currentColor", stroke_width=1.5 if index else 3)
    line.set("stroke-dasharray", _DASHES[index % len(_DASHES)])
    for score in scores:
        x = axes.x(score.budget) + shift
        low, high = axes.y(score.low), axes.y(score.high)
        _add(group, "line", x1=x, x2=x, y1=low, y2=high, stroke="currentColor", stroke_width=1.5, opacity=0.5)
        point = _add(group, "circle", cx=x, cy=axes.y(score.rate), r=3 if index else 4)
        _add(point, "title", f"{_label(score)} at {score.budget:,} tokens ({score.low:.0%} to {score.high:.0%})")


def _draw_label(group: Element, lines: Sequence[str], end: tuple[float, float], x: float, top: float) -> None:
    leader = f"M{end[0]:.1f} {end[1]:.1f}H{x - _LEADER:.1f}L{x - 4:.1f} {top + 9:.1f}"
    _add(group, "path", d=leader, fill="none", stroke="currentColor", stroke_width=0.75, opacity=0.5)
    label = _add(group, "text", class_="label")
    for number, line in enumerate(lines):
        _add(label, "tspan", f"{line} ", x=x, y=top + 13 + number * _LINE)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        element.set(name.rstrip("_").replace("_", "-"), value if isinstance(value, str) else f"{round(value, 2):g}")
    return element
