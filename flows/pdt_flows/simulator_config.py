"""The config of the simulator flow."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from pdt.amortized.fitting import Method
from pdt_flows.config import JobConfig, Names, Section

DEFAULT_BUDGET = 10_000


class SimulationSettings(Section):
    parameters: Names = Field(min_length=1)
    """A name for each column of `theta`."""
    summaries: Names = Field(min_length=1)
    """A name for each column of `x`. The observations have these columns."""
    prior: str | None = None
    """`file.py:function` of `(n, rng)`, which returns `theta`, shape `(n, d)`."""
    simulator: str | None = None
    """`file.py:function` of `(theta, rng)`, which returns `x`, shape `(n, k)`."""
    table: str | None = None
    """In place of `prior` and `simulator`, a file or folder of stored simulations."""
    budget: int | None = Field(default=None, ge=20)
    """The simulations to train on. Null is 10,000, or all that a table has to spare."""
    test: int = Field(default=2000, ge=10)
    """Further simulations, for the report. A table gives at most a fifth of its rows."""
    chunk_size: int = Field(default=1000, ge=1)
    """The simulations of one task."""
    vectorised: bool = True
    """If false, the simulator takes one `theta`, shape `(d,)`, and returns shape `(k,)`."""
    timeout: float | None = Field(default=600, gt=0)
    """Seconds after which a call of the simulator is ended. Null never ends one."""
    reads: Names = Field(default=[])
    """Files that your code opens by itself. When one changes, the work is done again with it."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not (self.prior is None) == (self.simulator is None) == (self.table is not None):
            raise ValueError("give either prior and simulator, or table")
        names = self.parameters + self.summaries
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is named twice")
        return self


class Actions(Section):
    interval: tuple[float, float] | None = None
    """The lowest and the highest action."""
    choices: list[int | float | str] | None = None
    """In place of `interval`, a list of numbers or of names."""
    box: list[tuple[float, float]] | None = Field(default=None, min_length=1)
    """In place of `interval`, one interval for each dimension of the action."""

    @field_validator("choices", mode="before")
    @classmethod
    def _has_no_flags(cls, values: object) -> object:
        if isinstance(values, list) and any(isinstance(value, bool) for value in values):
            raise ValueError('YAML reads yes, no, on and off as flags; quote them, as "no"')
        return values

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give exactly one of interval, choices and box")
        return self


class DecisionSettings(Section):
    cost: str
    """`file.py:function` of `(theta, action)`, in NumPy."""
    actions: Actions
    """What can be decided."""
    target: str | None = None
    """`file.py:function` from `theta` to the one number that the cost then gets in its place."""


class Observations(Section):
    id: Names = Field(default=[])
    """The columns that together name a row."""
    path: str | None = None
    """A file or folder of observations to decide. Null leaves deciding to `pdt score`."""
    keep: Names = Field(default=[])
    """Further columns to copy to the decisions."""


class SimulatorConfig(JobConfig):
    simulations: SimulationSettings
    """Where simulations come from."""
    decision: DecisionSettings
    """The actions and their cost."""
    observations: Observations = Observations()
    """The rows to decide."""
    method: Method = "default"
    """PDT's own method, or one of the two published ones."""
