import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html.parser import HTMLParser
from math import inf, nan

import matplotlib
import numpy as np
import pytest

from pdt.evaluation.results import (
    Calibration,
    Comparison,
    ConfidenceInterval,
    Detail,
    Movement,
    SizeBand,
)
from pdt.models.diagnostics import Diagnostics
from pdt.report import formatting, plots, tables
from pdt.report.report import Report

CUT_OFF = "ADVI reached its iteration limit before it converged"
COMPARISON = Comparison(
    2000, 50, 1.5, 2.0, 6.0, ConfidenceInterval(0.5, 0.3, 0.7), ConfidenceInterval(4.5, 3.9, 5.1)
)
BARE = Report("Kept the plug-in.", "committee", "SquaredLoss()", True, None, None, {}, (), None)


def full_report(offset=0.0):
    rng = np.random.default_rng(0)
    plug_ins = offset + rng.normal(10, 2, 600)
    levels = np.linspace(0.025, 0.975, 20)
    return Report(
        verdict="The correction lowered risk by 25% against the plug-in on 2,000 test rows, "
        "with a 95% interval from 15% to 35%.",
        method="committee",
        loss="TiltedLoss(level=0.9)",
        kept_plug_in=False,
        held_out=replace(COMPARISON, n_rows=800, n_groups=800),
        test=COMPARISON,
        chosen={"plug-in": 1e-16, "line": 0.2, "shift": 0.55, "curve": 0.15, "network": 0.1},
        risk_by_prior_weight=((0, 1.52), (0.1, 1.5), (0.3, 1.55), (1, 1.7), (5, 1.9)),
        detail=Detail(
            Movement(0.98, 1.2, 1.1, 3.4),
            Calibration(tuple(levels), tuple(levels**2), -0.6, 1.4, ("biased", "too narrow")),
            tuple(SizeBand(offset + low, offset + low + 3, 500, 1.5, 2) for low in (4, 7, 10, 13)),
            tuple(plug_ins),
            tuple(plug_ins + rng.normal(1.2, 0.4, 600)),
        ),
        notes=("The predictive is biased and too narrow. " * 3 + "Check it.", "3 rows were wild."),
        counts={"training rows": 800, "rows with no usable draws": 3, "draws not finite": 12_000},
        fits={
            name: Diagnostics(
                "meanfield",
                seeds=(1234567 + index, 7654321),
                converged=False,
                measures={"iterations": 300.0, "elbo": -1234.5, "pareto_k": 1 + index / 10},
                warnings=(CUT_OFF, f"Pareto k is {1 + index / 10:.2f}"),
            )
            for index, name in enumerate(["main", *(f"refit {each}" for each in range(1, 6))])
        },
    )


def report_of_only(value):
    interval = ConfidenceInterval(value, value, value)
    comparison = Comparison(1, 1, value, value, value, interval, interval)
    detail = Detail(
        Movement(1, value, value, value),
        Calibration((0.5,), (value,), value, value, ()),
        (SizeBand(value, value, 1, value, value),),
        (value,),
        (value,),
    )
    fits = {"main": Diagnostics("nuts", measures={"r_hat": value})}
    return replace(
        BARE, held_out=comparison, detail=detail, risk_by_prior_weight=((0, value),), fits=fits
    )


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], [], []
        self.feed(report.to_html())
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.lasttag not in ("style", "title"):
            self.pieces.append(data)

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]


@pytest.fixture(scope="module")
def page():
    return Page(full_report())


@pytest.mark.parametrize(
    ("value", "shown"),
    [(-0.0, "0"), (nan, "n/a"), (-inf, "-inf"), (9.996, "10.0"), (1e9, "1.00e+09")],
)
def test_awkward_numbers_are_readable(value, shown):
    assert formatting.number(value) == shown


def test_gains_are_shares_of_each_rivals_risk():
    assert tables.risk_table(COMPARISON).rows == (
        ("PDT", "1.500", "", ""),
        ("plug-in", "2.000", "+0.500 [+0.300, +0.700]", "+25.0% [+15.0%, +35.0%]"),
        ("best constant", "6.000", "+4.50 [+3.90, +5.10]", "+75.0% [+65.0%, +85.0%]"),
    )


@pytest.mark.parametrize(("risk", "shown"), [(-2, "+25.0%"), (0, "n/a"), (inf, "n/a")])
def test_a_percentage_keeps_the_gains_sign_or_is_undefined(risk, shown):
    assert formatting.gain_in_percent(ConfidenceInterval(0.5, 0.3, 0.7), risk).split()[0] == shown


def test_an_offset_does_not_hide_the_size_bands():
    rows = tables.size_table(full_report(offset=1e9).detail.by_size).rows

    assert rows[0][0] == "1,000,000,004.0 to 1,000,000,007.0"


def test_chosen_candidates_are_ranked_and_rounding_error_is_left_out():
    records = tables.chosen_table(full_report().chosen).records()

    assert [record["Candidate"] for record in records] == ["shift", "line", "curve", "network"]


def test_fits_with_different_measures_share_one_table():
    fits = {"a": Diagnostics("nuts", (1, 2), True, {"r_hat": 1.004}), "b": Diagnostics("python")}

    assert tables.fits_table(fits).rows == (
        ("a", "nuts", "yes", "1, 2", "1.004"),
        ("b", "python", "unknown", "", ""),
    )


def test_text_fits_one_screen_and_breaks_neither_verdict_nor_notes():
    report = full_report()

    verdict, first_note, second_note, *rest = lines = str(report).splitlines()

    assert verdict == report.verdict
    assert (first_note, second_note) == tuple(f"- {note}" for note in report.notes)
    assert len(lines) <= 30
    assert max(map(len, rest)) <= 100
    assert all(line.isascii() for line in lines)


def test_text_counts_the_warnings_that_it_has_no_room_for():
    warnings = tuple(f"{letter} went wrong " * 40 for letter in "abcdefgh")

    text = str(replace(BARE, fits={"main": Diagnostics("nuts", warnings=warnings)}))

    assert "and 5 more" in text
    assert len(text.splitlines()) < 15


def test_text_needs_no_plotting_or_templates():
    program = "import sys, pdt.report.text; assert not {'matplotlib', 'jinja2'} & set(sys.modules)"

    subprocess.run([sys.executable, "-c", program], check=True)


def test_page_opens_with_the_verdict_and_shows_every_table(page):
    report = full_report()
    shown = (
        tables.risk_table(report.test),
        tables.chosen_table(report.chosen),
        tables.movement_table(report.detail.movement),
        tables.size_table(report.detail.by_size),
        tables.counts_table(report.counts),
        tables.fits_table(report.fits),
    )

    assert page.text.startswith(f"PDT REPORT {report.verdict}")
    assert "2,000 rows in 50 groups" in page.text
    assert page.tags.count("figure") == 3
    for row in (row for table in shown for row in table.rows):
        assert " ".join(row).strip() in page.text


@pytest.mark.parametrize(
    ("gain", "reading"),
    [
        (ConfidenceInterval(0.5, 0.1, 0.9), "+25.0% better"),
        (ConfidenceInterval(0.5, -0.1, 1.1), "+25.0% no clear difference"),
        (ConfidenceInterval(0.5, -inf, inf), "+25.0% no clear difference"),
        (ConfidenceInterval(-0.5, -0.9, -0.1), "-25.0% worse"),
        (ConfidenceInterval(0, 0, 0), "0% the same risk"),
    ],
)
def test_the_headline_claims_only_what_the_test_interval_supports(gain, reading):
    report = replace(BARE, held_out=COMPARISON, test=replace(COMPARISON, gain_over_plug_in=gain))

    assert f"Gain over the plug-in, on test rows {reading}" in Page(report).text


def test_a_shared_warning_is_said_once_and_the_page_keeps_each_fits_figures(page):
    text = str(full_report())

    assert text.count(CUT_OFF) == page.text.count(CUT_OFF) == text.count("Pareto k is") == 1
    assert f"{CUT_OFF} (all 6 fits)" in text
    assert "refit 5: Pareto k is 1.50" in page.text


def test_page_is_self_contained_and_its_ids_are_unique(page):
    html = full_report().to_html()
    ids = page.values("id")

    assert not re.search(r"<script|https?:|@import|\bsrc=|url\((?!#)", html)
    assert len(ids) == len(set(ids))
    assert set(page.values("href")) <= {"data:,", *(f"#{each}" for each in ids)}
    assert set(re.findall(r"url\(#(\w+)\)", html)) <= set(ids)


def test_users_text_stays_text():
    text = '<script>"a" & $b_{$</script>{{7*7}}'
    fits = {text: Diagnostics(text, measures={text: 1.0}, warnings=(text,))}
    words = {"verdict": text, "loss": text, "method": text, "notes": (text,)}

    page = Page(replace(full_report(), **words, chosen={text: 1}, counts={text: 1}, fits=fits))

    assert "script" not in page.tags
    assert page.text.count(text) == page.text.count("<script>") >= 10


def test_a_bare_report_has_no_empty_sections():
    assert not {"h2", "table", "svg", "ul"} & set(Page(BARE).tags)
    assert str(BARE).splitlines()[0] == BARE.verdict


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [inf, -inf, nan, 0.0, 1e-9, 1e9 + 0.5, -1e308, 5e-324])
def test_any_number_renders(value):
    report = report_of_only(value)

    page = Page(report)

    assert max(map(len, str(report).splitlines())) <= 100
    assert not re.search(r"\bnan\b", f"{report} {page.text}")
    assert not re.search(r"\b(nan|inf)\b", str(page.attributes))


@pytest.mark.parametrize(("risk", "drawn"), [(2.0, True), (inf, False), (None, False)])
def test_the_plug_ins_risk_is_a_reference_where_it_is_known(risk, drawn):
    svg = plots.prior_weight_plot([(0, 1.0), (0.3, nan), (inf, 1.5)], risk)

    assert (">plug-in<" in svg) == drawn
    assert ">0<" in svg


def test_rows_that_coincide_share_one_dot():
    svg = plots.decision_plot([0, 6, 6] * 200, [0, 6, 12] * 200)

    assert len(re.findall(r"<use [^>]*fill-opacity", svg)) == 3


def test_plots_neither_follow_nor_change_the_users_settings():
    report = full_report()
    expected = report.to_html()

    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        settings = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(2) as pool:
            pages = list(pool.map(Report.to_html, [report] * 2))

        assert matplotlib.rcParams.copy() == settings
    assert pages == [expected] * 2
