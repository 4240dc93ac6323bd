"""Give each row of a job's table its draws, from the files that the config names."""

from contextlib import ExitStack

import numpy as np
import pandas as pd

from pdt.forecasts.draw_files import read_draws
from pdt.forecasts.draws import as_draws
from pdt.forecasts.leave_one_out import out_of_sample
from pdt.models.stored import as_lists
from pdt.storage.location import Location
from pdt.tables.cells import numbers
from pdt_flows.config import Config

DRAWS = "__pdt_draws__"


def with_draws(config: Config, table: pd.DataFrame) -> pd.DataFrame:
    section = config.model
    names = [section.draws] if isinstance(section.draws, str) else section.draws or []
    with ExitStack() as files:
        paths = [files.enter_context(Location.of(name, config.folder).as_local()) for name in names]
        draws = as_draws(read_draws(paths, section.variable, draw_axis=section.draw_axis))
        positions = draws.positions(table, config.data.id)
        outcomes = np.full(draws.n_rows, np.nan)
        outcomes[positions] = numbers(table, config.data.outcome)
        values = out_of_sample(draws, outcomes, config.seed).values[positions]
    return table.assign(**{DRAWS: as_lists(values).set_axis(table.index)})
