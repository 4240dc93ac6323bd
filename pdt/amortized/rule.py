"""The Bayes rule of a predictor: for each observation, the action of least expected cost."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pdt.amortized.methods.protocol import CostTable, Predictor
from pdt.arrays import Array, Indices, spans


@dataclass(frozen=True)
class BayesRule:
    """Takes finite summaries, (n_rows, k), and works through them in blocks."""

    predictor: Predictor
    table: CostTable

    def choose(self, x: Array) -> tuple[Array, Array]:
        """Return the best actions and their expected costs."""
        predictor, table, grid = self.predictor, self.table, self.table.grid
        actions, costs = np.empty((len(x), *grid.shape[1:]), grid.dtype), np.empty(len(x))
        for rows in spans(len(x), predictor.rows_at_once):
            predictions = predictor.predict(x[rows])
            curves = predictor.cost_curves(predictions, table)
            expect = partial(predictor.expected_cost, predictions, table)
            actions[rows], costs[rows] = table.actions.choose(grid, curves, expect)
        return actions, costs

    def choose_held_out(self, x: Array, members: Indices | None) -> tuple[Array, Array]:
        """Decide each row by the member that held it out. ``members`` is sorted, or None."""
        if members is None:
            return self.choose(x)
        parts = [
            replace(self, predictor=self.predictor.member(i)).choose(x[members == i])
            for i in np.unique(members)
        ]
        actions, costs = map(np.concatenate, zip(*parts, strict=True))
        return actions, costs

    def cost_curves(self, x: Array) -> Array:
        return self.predictor.cost_curves(self.predictor.predict(x), self.table)

    def expected_cost(self, x: Array, actions: Array) -> Array:
        predictor, costs = self.predictor, np.empty(len(x))
        for rows in spans(len(x), predictor.rows_at_once):
            predictions = predictor.predict(x[rows])
            costs[rows] = predictor.expected_cost(predictions, self.table, actions[rows])
        return costs
