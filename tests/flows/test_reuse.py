import json

import pandas as pd
import pytest

import pdt
from pdt.tables import shards
from pdt_flows.score import score
from pdt_flows.train import train

pytestmark = pytest.mark.usefixtures("services")
N_FITS = 3


def run(job, *overrides):
    train(str(job.config), str(job.run), list(overrides))
    return pdt.read_decisions(job.run)


def trainings(job):
    files = job.run.glob(".pdt/work/runs/*/saved.json")
    return {file: file.stat().st_mtime_ns for file in files}


def test_a_rerun_redoes_only_what_changed(job):
    first, trained = run(job), trainings(job)

    pd.testing.assert_frame_equal(run(job), first)
    assert (job.n_fits, trainings(job)) == (N_FITS, trained)

    assert run(job, "loss.level=0.2")["decision"].mean() < first["decision"].mean() - 1
    assert job.n_fits == N_FITS

    table = pd.read_csv(job.folder / "table.csv", dtype={"id": str, "shop": str}, na_filter=False)
    table.assign(y=table["y"] + 10).to_csv(job.folder / "table.csv", index=False)
    assert run(job)["decision"].to_numpy() == pytest.approx(first["decision"] + 10, abs=0.05)
    assert job.n_fits == 2 * N_FITS


def test_the_models_code_and_the_files_that_it_reads_are_part_of_a_fit(job, pdt_command):
    def fits_after_a_run():
        run(job, "method=quantile", "model.reads=prices.csv")
        return job.n_fits

    (job.folder / "prices.csv").write_text("1")
    assert (fits_after_a_run(), fits_after_a_run()) == (1, 1)
    (job.folder / "prices.csv").write_text("2")
    assert fits_after_a_run() == 2
    with (job.folder / "model.py").open("a") as code:
        code.write("CHANGED = True\n")
    assert fits_after_a_run() == 3

    pdt_command("clean", job.run)
    assert len(pdt.load_run(job.run).decide(pd.DataFrame({"id": ["a"], "x": [0.0]}))) == 1
    assert fits_after_a_run() == 4


def test_a_worker_that_has_loaded_the_model_scores_with_the_new_content_of_its_files(job, tmp_path):
    code = (job.folder / "model.py").read_text().replace("+ 1\n", "+ SHIFT\n")
    (job.folder / "model.py").write_text(code + 'SHIFT = int((HERE / "shift.txt").read_text())\n')
    (job.folder / "shift.txt").write_text("1")
    run(job, "method=quantile", "model.reads=shift.txt")
    (rows := pd.DataFrame({"id": ["a"], "x": [0.0]})).to_parquet(tmp_path / "rows.parquet")

    def plug_ins(shift):
        (job.folder / "shift.txt").write_text(str(shift))
        score(str(job.run), str(tmp_path / "rows.parquet"), str(tmp_path / "out"))
        tables = pdt.read_decisions(tmp_path / "out"), pdt.load_run(job.run).decide(rows)
        return pd.concat(tables)["plug_in"].to_numpy()

    assert plug_ins(1) + 2 == pytest.approx(plug_ins(3))


def test_of_many_files_only_the_changed_one_is_scored_again(
    trained_job, rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "FILE_OVERHEAD_ROWS", 10**6)  # a shard for each file
    table, folder, out = rows(30)[["id", "x"]], tmp_path / "rows", tmp_path / "out"
    folder.mkdir()
    for i in range(3):
        table[10 * i : 10 * i + 10].to_parquet(folder / f"{i}.parquet", index=False)
    score(str(trained_job.run), str(folder), str(out))
    before = pdt.read_decisions(out)["decision"]

    table[:10].assign(x=table["x"] + 1).to_parquet(folder / "0.parquet", index=False)
    score(str(trained_job.run), str(folder), str(out))

    assert json.loads((out / "manifest.json").read_text())["reused_shards"] == 2
    assert (pdt.read_decisions(out)["decision"] != before).tolist() == [True] * 10 + [False] * 20
