"""Each kind of addition that docs/architecture.md names needs only its one line elsewhere."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from gaussian import gaussian_rows
from pyarrow import json

import pdt
from pdt.correctors import blend
from pdt.correctors.simple import ConstantCorrector
from pdt.forecasts import draws
from pdt.storage.location import Location
from pdt.tables import formats
from pdt.tables.files import read_table
from pdt.tables.formats.base import TableFormat
from pdt.tables.pieces import read_piece
from pdt.tables.shards import find_files, plan_shards

ROWS = gaussian_rows(300, 0, shift=2, n_draws=100)


class JsonLines(TableFormat):
    name, suffixes = "JSON Lines", (".jsonl",)

    def read(self, path, names=(), *, mapped=False):
        return json.read_json(path)


def test_a_file_format_serves_training_and_scoring(monkeypatch, tmp_path):
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, JsonLines()))
    table = pd.DataFrame({"id": [1, 2, 3], "x": [0.5, 1.5, 2.5]})
    table.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)

    [shard] = plan_shards(find_files(Location.of(tmp_path)))
    streamed = pa.concat_tables(read_piece(shard.pieces[0], everything=True))

    assert streamed.to_pandas().equals(table)
    assert read_table(tmp_path / "rows.jsonl").equals(table)


def test_a_kind_of_forecast_stands_wherever_draws_do(monkeypatch):
    def evenly(given, draw_axis):
        return draws.Draws(np.array(given)[:, None] + np.linspace(-1, 1, 101))

    monkeypatch.setattr(draws, "KINDS", (*draws.KINDS, (lambda x: isinstance(x, range), evenly)))

    assert pdt.quantiles(range(3), [0.75])[:, 0] == pytest.approx([0.5, 1.5, 2.5])


def test_a_learner_competes_in_the_blend(monkeypatch):
    @dataclass
    class Sevens:
        held_out: dict

        def corrector(self, shares):
            return ConstantCorrector(7.0)

    def train(evidence, *_):
        return Sevens({"seven": np.full(len(evidence), 7.0)})

    monkeypatch.setattr(blend, "FAMILIES", (train,))
    outcomes = np.random.default_rng(0).normal(7, size=300)

    maker = pdt.fit(ROWS.draws, outcomes, pdt.SquaredLoss(), draw_axis=1)

    assert maker.report.chosen == {"seven": 1}
    assert (maker.decide(ROWS.draws, draw_axis=1) == 7).all()
