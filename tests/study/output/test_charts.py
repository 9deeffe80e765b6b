import itertools
import math

import numpy as np
import pytest

from offloom.study.output.charts import draw_chart
from offloom.study.output.content import Chart, Panel, Series
from offloom.study.output.styles import styles_of
from tests.study.output import samples

KINDS = ("curves", "lines", "bars", "points")

pytestmark = pytest.mark.filterwarnings("error")


def drawn(*panels):
    chart = Chart("c", "", panels)
    return draw_chart(chart, styles_of([chart])["c"], 72, lambda f: f.draw_without_rendering())


def legend_of(figure):
    [legend] = figure.legends
    return [text.get_text() for text in legend.get_texts()]


def x_labels(axes):
    low, high = axes.get_xlim()
    return [label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]


def chart_of(name, methods):
    return Chart(name, "", [samples.panel("lines", methods)])


@pytest.mark.parametrize(
    ("kinds", "methods"),
    [
        (["points"], [*samples.HOSTILE, "W" * 500, "中文\x00"]),
        ([*KINDS, "curves"], samples.METHODS),
        (["points"], [f"method {at}" for at in range(200)]),
    ],
)
def test_nothing_overlaps_or_leaves_the_figure(kinds, methods):
    figure = drawn(*(samples.panel(kind, methods) for kind in kinds))
    boxes = [figure.legends[0].get_window_extent(), *(a.get_tightbbox() for a in figure.axes)]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.padded(1).contains(*xy) for box in boxes for xy in box.corners())
    for axes in figure.axes:
        assert axes.bbox.height / figure.dpi > 1.4
        ticks = [label.get_window_extent() for label in x_labels(axes)]
        assert not any(a.overlaps(b) for a, b in itertools.pairwise(ticks))


def test_names_stay_text():
    names = ["_private", r"$\undefined{$", "$x^2$"]
    figure = drawn(samples.panel("lines", names, title=names[1]), samples.panel("bars", names))
    assert legend_of(figure) == names


def test_a_legend_says_how_many_it_leaves_out():
    figure = drawn(samples.panel("points", [f"m{at}" for at in range(45)]))
    assert legend_of(figure)[-2:] == ["m39", "and 5 more"]


def test_twelve_series_differ_without_their_colours():
    styles = styles_of([chart_of("c", list("abcdefghijkl"))])["c"].values()
    assert len({style.marker for style in styles}) == 12
    assert len({(style.colour, style.dashes) for style in styles}) == 12
    assert len({(style.colour, style.hatch) for style in styles}) == 12


def test_a_series_looks_alike_in_every_panel():
    figure = drawn(samples.panel("curves", "ab"), samples.panel("curves", "ba"))
    left, right = ([line.get_color() for line in axes.lines] for axes in figure.axes)
    assert left == right[::-1] != right


def test_a_series_keeps_its_look_across_charts_unless_another_has_it():
    styles = styles_of([chart_of(names, names) for names in ("ab", "xb", "abx")])
    assert styles["ab"]["b"] == styles["xb"]["b"] == styles["abx"]["b"]
    assert len(set(styles["abx"].values())) == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("log", [False, True])
def test_gaps_and_odd_values_leave_the_rest_in_view(kind, log):
    odd = Series("odd", [0, 1, 2, 3, 4], [0, math.nan, 5, math.inf, 9], [1, 1, 20, 1, math.nan])
    series = [odd, Series("empty", [], []), Series("bare", [2], [7])]
    full, empty = drawn(
        Panel(kind, "x", "y", series, log_x=log, log_y=log),
        Panel(kind, "x", "y", [Series("none", [1], [math.nan])], log_x=log, log_y=log),
    ).axes
    low, high = full.get_ylim()
    assert (1 if log else -20) < low < 5
    assert 9 < high < 40
    assert [text.get_text() for text in empty.texts] == ["no values"]


def test_bars_stand_in_their_categories_with_their_intervals():
    series = [Series("a", ["p", "q"], [1, 2], [0.5, 0.25]), Series("b", ["q"], [3])]
    [axes] = drawn(Panel("bars", "x", "y", series)).axes
    tops = [(bar.get_center()[0], bar.get_height()) for bar in axes.patches]
    np.testing.assert_allclose(tops, [(-0.2, 1), (0.8, 2), (1.2, 3)])
    spans = [[(-0.2, 0.5), (-0.2, 1.5)], [(0.8, 1.75), (0.8, 2.25)]]
    np.testing.assert_allclose(axes.collections[0].get_segments(), spans)
    assert [label.get_text() for label in x_labels(axes)] == ["p", "q"]


@pytest.mark.parametrize(
    ("x", "labels"),
    [([1e-6, 1e-4], ["10⁻⁶", "10⁻⁵", "10⁻⁴"]), ([0.1, 1], ["0.1", "0.2", "0.5", "1"])],
)
def test_a_log_axis_has_readable_labels(x, labels):
    [axes] = drawn(Panel("points", "x", "y", [Series("a", x, [1, 2])], log_x=True)).axes
    assert [label.get_text() for label in x_labels(axes)] == labels


def test_a_wild_start_does_not_flatten_a_curve():
    curve = Series("a", [1, 2, 3], [500, 9, 8], [400, 1, 1])
    [axes] = drawn(Panel("curves", "x", "y", [curve], settles_by=2)).axes
    assert axes.get_ylim() == pytest.approx((6.7, 10.3))
