"""One sample of each thing that users store, and the decisions that it gives.

``python tests/stored_samples.py FOLDER`` writes the samples with the installed release. Runs record
where their files lay, so name a folder that says nothing of your machine, and copy it afterwards.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pdt
from pdt import amortized

LOCATIONS = np.linspace(-2, 2, 5)[:, None]
NEW_DRAWS = 5 + LOCATIONS + np.linspace(-1, 1, 200)
NEW_MARGINS = {"margin": [1.0, 2.0, 4.0, 8.0, 3.0]}
DATES = pd.date_range("2026-01-01", periods=63).strftime("%Y-%m-%d")
SHOPS = ["007", "North", "south", "12", "Åbo", "NA"]

MODEL = """
import numpy as np

from spread import SPREAD


class Line:
    def fit(self, rows, seed):
        return {"line": np.polyfit(rows["x"], rows["y"], 1)}

    def predict(self, posterior, rows, rng):
        mean = np.polyval(posterior["line"], rows["x"].to_numpy()) + 1
        return mean[:, None] + SPREAD * rng.standard_normal(40)


def lopsided(outcome, decision):
    return np.maximum(3 * (outcome - decision), decision - outcome)
"""
SIMULATOR = """
import numpy as np


def prior(n, rng):
    return rng.normal(size=(n, 1))


def simulator(theta, rng):
    return theta + rng.normal(size=theta.shape)


def cost(theta, action):
    return np.where(action == "treat", 1.0, 2.0 * (theta[:, 0] > 0))
"""
TABLE = "data: {path: sales.csv, id: [date, shop], outcome: y, keep: [x]}\n"
LINE = TABLE + "model: {python: model.py:Line}\n"
CONFIGS = {
    "python-model": LINE + "loss: {name: custom, function: model.py:lopsided}\n"
    "resampling: {scheme: groups, column: date, count: 2}",
    "bootstrap-prior": LINE + "loss: {name: squared}\nmethod: paper\n"
    "prior: {kind: bootstrap, weight: 1}\nresampling: {count: 2}",
    "stored-draws": TABLE.replace("keep", "split: split, keep")
    + "model: {draws: draws.npy, draw_axis: 1}\nloss: {name: absolute}",
    "nightly": LINE + "loss: {name: imbalanced, under: margin, over: 1}\n"
    "decision: {bounds: [0, null], step: 0.25}\n"
    "resampling: {scheme: time, column: date, count: 3}\n"
    "schedule:\n"
    "  train: {cron: '0 2 * * 1'}\n"
    "  score: {cron: '0 4 * * *', rows: 'incoming/{date}.csv', keep: [margin]}\n"
    "  evaluate: {cron: '0 5 * * *', outcomes: outcomes.csv}",
    "policy-run": "simulations: {prior: simulator.py:prior, simulator: simulator.py:simulator,\n"
    "  parameters: [effect], summaries: [x], budget: 100, test: 20, chunk_size: 100}\n"
    "decision: {cost: simulator.py:cost, actions: {choices: [wait, treat]}}\n"
    "observations: {path: outcomes.csv, id: [date, shop]}",
}


def lopsided(outcome, decision):
    return np.maximum(3 * (outcome - decision), decision - outcome)


def distance(theta, action):
    return np.abs(theta.sum(axis=1) - action)


def distances(theta, action):
    return np.abs(theta - action).sum(axis=1)


def levee(theta, action):
    return action + 100 * (theta.sum(axis=1) > action)


def choice(theta, action):
    return np.where(action == "treat", 1.0, 2.0 * (theta[:, 0] > 0))


MAKERS = {
    "squared": (pdt.SquaredLoss(), {}),
    "absolute": (pdt.AbsoluteLoss(), {"bounds": (4, 6)}),
    "counts": (pdt.TiltedLoss(0.7), {}),
    "imbalanced": (pdt.ImbalancedLoss("margin", 1), {"bounds": (0, None), "step": 0.5}),
    "linex": (pdt.LinExLoss(0.5), {"prior_weight": 1}),
    "custom": (pdt.CustomLoss(lopsided), {}),
    "paper": (pdt.TiltedLoss(0.8), {"method": "paper", "prior_weight": 0.1}),
    "quantile": (pdt.TiltedLoss(0.8), {"method": "quantile"}),
    "constant": (pdt.AbsoluteLoss(), {}),
    "plug-in": (pdt.TiltedLoss(0.8), {}),
    "amounts": (pdt.SquaredLoss(), {}),
}
POLICIES = {
    "parameters": (distance, amortized.Interval(-4, 4), {}),
    "box": (distances, amortized.Box([-3, -3], [3, 3]), {}),
    "choices": (choice, amortized.Choices(["wait", "treat"]), {"target": lambda t: t[:, 0]}),
    "atom": (distance, amortized.Interval(-4, 4), {"target": lambda t: t[:, 0].clip(0)}),
    "rare-costs": (levee, amortized.Interval(-4, 8), {}),
    "bam": (distance, amortized.Interval(-4, 4), {"method": "bam"}),
    "npe": (distance, amortized.Interval(-4, 4), {"method": "npe"}),
}


def sales():
    """Six shops, each off the model's line by its own amount."""
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([DATES, SHOPS], names=["date", "shop"]).to_frame(index=False)
    x, offsets = rng.normal(size=len(table)).round(2), np.resize(np.arange(6) - 2.5, len(table))
    y = (10 + 2 * x + offsets + rng.normal(size=len(table)) / 2).round(2)
    return table.assign(x=x, margin=rng.choice([2, 5], len(table)), y=y)


def new_rows():
    rows = sales()[-7:].drop(columns="y").reset_index(drop=True)
    return rows.assign(draws=list(11 + 2 * rows[["x"]].to_numpy() + np.linspace(-2, 2, 40)))


def decisions(folder):
    """Return what each sample decides now."""
    found = {}
    for name, (loss, _) in MAKERS.items():
        if not (folder / "makers" / name).exists():  # a later version added it
            continue
        maker = pdt.load(folder / "makers" / name, loss)
        found[f"makers/{name}"] = maker.decide(NEW_DRAWS, draw_axis=1, columns=NEW_MARGINS)
    for name, (cost, *_) in POLICIES.items():
        if not (folder / "policies" / name).exists():  # a later version added it
            continue
        policy = pdt.load(folder / "policies" / name, cost=cost)
        found[f"policies/{name}"] = policy.decide(np.hstack([LOCATIONS, LOCATIONS / 2])).ravel()
    for name in CONFIGS:
        run = folder / "outputs" / name
        run = min((run / "runs").iterdir()) if name == "nightly" else run
        rows = new_rows() if name == "stored-draws" else new_rows().drop(columns="draws")
        found[f"runs/{name}"] = pdt.load_run(run).decide(rows)["decision"]
        found[f"outputs/{name}"] = pdt.read_decisions(folder / "outputs" / name)["decision"][-20:]
    overall = pdt.evaluate(folder / "outputs" / "nightly", sales()).overall
    found["evaluation"] = np.array([overall.n_rows, overall.risk, overall.plug_in_risk])
    return {name: values.tolist() for name, values in found.items()}


def write_makers(folder):
    rng = np.random.default_rng(0)
    means = 5 + rng.normal(size=(150, 1))
    seen, draws = (means + rng.normal(size=(150, 1)))[:, 0], means + rng.normal(size=(150, 200))
    columns = {"margin": rng.choice([1.0, 3.0, 9.0], 150)}
    for name, (loss, options) in MAKERS.items():
        rows = slice(20 if name == "constant" else None)
        bias = {"plug-in": 0, "constant": 9}.get(name, 1.5)
        outcomes = seen.round() if name == "counts" else seen
        given = draws[rows] + bias
        if name == "amounts":
            given, outcomes = 1.5 * np.exp(means + (draws - means) / 4), np.exp(means[:, 0])
        options = options | {"columns": {"margin": columns["margin"][rows]}, "draw_axis": 1}
        pdt.fit(given, outcomes[rows], loss, **options).save(folder / name)


def write_policies(folder):
    rng = np.random.default_rng(0)
    theta = rng.normal(size=(100, 2))
    x = theta + rng.normal(size=(100, 2))
    for name, (cost, actions, options) in POLICIES.items():
        amortized.fit(theta, x, cost, actions, **options).save(folder / name)


def write_outputs(folder, job):
    def command(*arguments):
        subprocess.run([Path(sys.executable).with_name("pdt"), *map(str, arguments)], check=True)

    table, rng = sales(), np.random.default_rng(0)
    (job / "incoming").mkdir(parents=True)
    known = table.assign(y=table["y"].where(table["date"] < DATES[-3]))
    known["split"] = np.where(table["date"] < DATES[-9], "train", "test")
    known.to_csv(job / "sales.csv", index=False)
    table[-18:].to_csv(job / "outcomes.csv", index=False)
    for day in DATES[-3:]:
        table[table["date"] == day].drop(columns="y").to_csv(job / f"incoming/{day}.csv")
    draws = 11 + 2 * table[["x"]].to_numpy() + rng.normal(size=(len(table), 40))
    np.save(job / "draws.npy", draws.astype(np.float16))
    for name, text in {"model": MODEL, "simulator": SIMULATOR, "spread": "SPREAD = 1\n"}.items():
        (job / f"{name}.py").write_text(text)
    for name, text in CONFIGS.items():
        config = job / f"{name}.yaml"
        config.write_text(text)
        if name == "nightly":
            dates = "--date", DATES[-3], "--until", DATES[-1]
            command("serve", config, "--out", folder / name, *dates)
        else:
            command("amortize" if name == "policy-run" else "run", config, "--out", folder / name)
        if name not in ("nightly", "stored-draws"):  # these keep their work, as users' folders do
            command("clean", folder / name)
    shutil.rmtree(job)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    write_makers(root / "makers")
    write_policies(root / "policies")
    write_outputs(root / "outputs", root / "job")
    (root / "samples.json").write_text(json.dumps(decisions(root), indent=1) + "\n")
