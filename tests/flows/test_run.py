"""``pdt init`` and ``pdt run`` as commands, with real Stan, Prefect and Dask."""

import json
import shutil

import pandas as pd
import pytest

import pdt


@pytest.fixture(scope="module")
def radon(tmp_path_factory, pdt_command):
    folder = tmp_path_factory.mktemp("radon") / "my example"
    pdt_command("init", folder)
    done = pdt_command(
        "run", "config.yaml", "--out", "run", "--set", "cluster.workers=2", cwd=folder
    )
    return folder, done


def test_the_radon_example_is_corrected_and_the_report_tells_the_truth(radon):
    folder, _ = radon
    table = pd.read_csv(folder / "radon.csv", dtype={"house": str})
    decisions = pd.read_parquet(folder / "run" / "decisions")
    report = json.loads((folder / "run" / "report.json").read_text())

    test = table.merge(decisions, on="house")
    errors = test[["decision", "plug_in"]].sub(test["log_radon"], axis=0)
    risk, plug_in = errors.abs().mean() / 2
    constant = (
        test["log_radon"] - table.query("split == 'train'")["log_radon"].median()
    ).abs().mean() / 2
    assert list(decisions) == ["house", "decision", "plug_in", "status", "drifted"]
    assert list(decisions["house"]) == list(table.query("split == 'test'")["house"])
    assert risk < constant < plug_in
    reported = [report["test"][name] for name in ("risk", "plug_in_risk", "constant_risk")]
    assert reported == pytest.approx([risk, plug_in, constant], rel=2e-3)
    assert [fit["converged"] for fit in report["fits"].values()] == [False] * 6
    assert report["verdict"].split("'")[0] in (folder / "run" / "report.html").read_text()


def test_the_terminal_shows_the_stages_and_a_summary_and_little_else(radon):
    _, done = radon

    assert all(stage in done.stderr for stage in ("Fit", "Train", "Decide", "Publish"))
    assert all(word in done.stdout for word in ("plug-in", "best constant", "run/decisions"))
    assert len((done.stdout + done.stderr).splitlines()) < 30


def test_a_high_pareto_k_is_in_the_summary_and_the_manifest(radon):
    folder, done = radon
    manifest = json.loads((folder / "run" / "manifest.json").read_text())

    assert "Pareto k" in done.stdout
    assert any("Pareto k" in warning for warning in manifest["warnings"])


def test_one_worker_gives_the_decisions_of_two(radon, pdt_command):
    folder, _ = radon

    pdt_command("run", "config.yaml", "--out", "alone", "--set", "cluster.workers=1", cwd=folder)

    pd.testing.assert_frame_equal(
        *(pd.read_parquet(folder / name / "decisions") for name in ("run", "alone")),
        check_exact=True,
    )


def test_a_moved_run_decides_a_frame_and_turns_unknown_levels_away(radon, tmp_path):
    folder, _ = radon
    moved = shutil.copytree(folder / "run", tmp_path / "moved", symlinks=True)
    rows = pd.read_csv(folder / "radon.csv").query("split == 'test'").drop(columns="log_radon")
    rows.iloc[0, rows.columns.get_loc("county")] = "ATLANTIS"

    decided = pdt.load_run(moved).decide(rows)

    published = pd.read_parquet(folder / "run" / "decisions")
    assert decided["status"].iloc[0] == "unknown level of county"
    assert pd.isna(decided["decision"].iloc[0])
    assert decided["decision"].to_numpy()[1:] == pytest.approx(published["decision"][1:], abs=1e-5)


def test_a_stan_failure_gives_stans_message_and_leaves_the_earlier_run_whole(radon, pdt_command):
    folder, _ = radon
    before = (folder / "run" / "report.json").read_bytes()
    doomed = "inference.options={eta: 1e30, adapt_engaged: false}"

    done = pdt_command("run", "config.yaml", "--out", "run", "--set", doomed, cwd=folder, ok=False)

    assert "failed on each of the seeds" in done.stderr
    assert "stan::variational" in done.stderr
    assert (folder / "run" / "report.json").read_bytes() == before
    assert len(pd.read_parquet(folder / "run" / "decisions")) == 459


def spoil_table(change):
    def spoil(folder):
        change(pd.read_csv(folder / "radon.csv")).to_csv(folder / "radon.csv", index=False)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ("data.path=nowhere.csv", "nowhere.csv does not exist"),
        ("data.outcome=radon", "no column 'radon'"),
        ("model.stan=other.stan", "other.stan"),
        ("resampling.cuont=3", "unknown key resampling.cuont; did you mean count?"),
        ("loss.level=1.5", "between 0 and 1"),
        ("loss={name: imbalanced, under: 9}", "takes under and over"),
        ("decision={bounds: [1, 5], step: 6}", "no decision is feasible"),
        (spoil_table(lambda table: table.assign(house=table["house"] // 2)), "duplicate id"),
        (spoil_table(lambda table: table.assign(log_radon="high")), "'high'"),
        (spoil_table(lambda table: table.assign(split="validate")), "train or test"),
    ],
)
def test_bad_input_is_named_before_any_server_starts(spoil, cause, tmp_path, pdt_command):
    from pdt_flows.examples import write_example

    config = write_example("radon", tmp_path, None)
    options = ["--set", spoil] if isinstance(spoil, str) else spoil(tmp_path) or []

    done = pdt_command("run", config, "--out", tmp_path / "run", *options, ok=False)

    assert cause in done.stderr
    assert "Start" not in done.stderr
    assert not (tmp_path / "run").exists()


def test_check_lists_every_mismatch_at_once(radon, pdt_command):
    config = radon[0] / "config.yaml"
    faults = [
        "model.inputs.county={column: log_uranium}",
        "model.inputs.z={value: 1}",
        "data.id=[floor]",
    ]

    done = pdt_command(
        "check", config, *(part for fault in faults for part in ("--set", fault)), ok=False
    )

    assert all(cause in done.stderr for cause in ("county", "model.inputs.z", "duplicate id"))
    assert "No mismatches" in pdt_command("check", config).stdout
