"""The quick forms of the paper's figures, which one command runs on one cluster."""

import pandas as pd
import pytest

PANELS = (
    *("figure2-left", "figure2-risks", "figure2-middle-squared", "figure2-middle-tilted"),
    *("figure2-right", "figure3-top", "figure3-bottom", "figure3-excess"),
    *("figure4-squared", "figure4-tilted", "figure5", "figure5-distances"),
)


@pytest.fixture(scope="module")
def out(tmp_path_factory, pdt_command):
    folder = tmp_path_factory.mktemp("figures")
    names = ("figure2", "radon", "corn", "figure5")
    # An empty --data shows that the quick forms need none of the published files.
    pdt_command("reproduce", *names, "--quick", "--out", folder, "--data", folder / "absent")
    return folder


def table(out, panel):
    return pd.read_csv(out / f"{panel}.csv", index_col=0)


@pytest.mark.parametrize("panel", PANELS)
def test_every_panel_is_a_plot_and_a_full_table(out, panel):
    assert (out / f"{panel}.png").read_bytes().startswith(b"\x89PNG")
    assert table(out, panel).size > 0
    assert table(out, panel).notna().all(axis=None)


def test_figure_2_gains_are_relative_to_the_plug_in(out):
    risks, gains = table(out, "figure2-risks"), table(out, "figure2-left")

    for method in ("LCVI", "quantile only", "recipe, λ = 0", "committee"):
        expected = 100 * (risks["plug-in"] - risks[method]) / risks["plug-in"]
        assert gains[method].to_numpy() == pytest.approx(expected.to_numpy(), abs=0.01)


def test_the_prior_raises_the_training_risk(out):
    risks = table(out, "figure2-middle-tilted")["recipe, training"]

    assert risks[0] < risks[100]


def test_the_committee_mends_a_radon_fit_that_was_cut_short(out):
    risks = table(out, "figure3-top").loc[10]

    assert risks["NUTS"] == pytest.approx(0.286, abs=0.005)
    assert risks["committee"] < 1.07 * risks["best constant"] < risks["plug-in"]


def test_the_committee_rescues_a_failed_corn_fit(out):
    risks = table(out, "figure4-tilted").iloc[0]

    assert risks["committee"] < 1.2 * risks["best constant"] < risks["plug-in"] / 2


@pytest.mark.parametrize(
    ("free", "bound"), [("recipe, λ = 0", "recipe, λ = 1"), ("committee", "committee, λ = 100")]
)
def test_a_strong_prior_returns_decisions_to_the_line(out, free, bound):
    distances = table(out, "figure5-distances").loc["distance from the line"]

    assert distances[bound] < 0.15 < 0.5 < distances[free]


def test_a_sweep_shares_its_fits(out):
    """Each model has a main fit and three refits a scheme, whatever the losses and methods."""
    lastfm = 1 + 3 + 3 + 2  # folds, the bootstrap, and LCVI for two losses
    radon = 2 * (1 + 3) + 2  # two lengths; NUTS; the config's own length
    corn = 1 + 3 + 3 + 1
    faithfulness = 1 + 3

    assert len(list((out / ".pdt/work/fits").iterdir())) == lastfm + radon + corn + faithfulness


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["figure9"], ["'figure9'", "figure3 or radon"]),
        (["figure2"], ["lastfm_data.csv", "--data"]),
        (["radon", "--set", "seed=2"], ["seed=2", "fixed"]),
    ],
)
def test_a_mistake_is_named_before_anything_starts(arguments, words, tmp_path, pdt_command):
    out = tmp_path / "out"
    done = pdt_command("reproduce", *arguments, "--out", out, "--data", tmp_path, ok=False)

    assert all(word in done.stderr for word in words)
    assert not out.exists()
