"""The config file, validated. Field descriptions are the source of the reference in the docs."""

import datetime
import re
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)

from pdt.arrays import Device
from pdt.decisions.named_losses import LOSSES
from pdt.decisions.summary import MAX_QUANTILES
from pdt.learning.learner import Method
from pdt.learning.resampling import SchemeName

Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Cost = Annotated[float | str, Field(union_mode="left_to_right")]

LOSS_PARAMETERS = {name: list(signature(kind).parameters) for name, kind in LOSSES.items()}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Data(Section):
    path: str
    """The table: CSV, Parquet or Arrow IPC, as a path or a URI."""
    id: Names = Field(min_length=1)
    """The columns that together name a row."""
    outcome: str
    """The column to decide about. A row with no outcome is a row to decide."""
    split: str | None = None
    """A column that says `train` or `test`. Test rows are graded, never learned from."""
    censored: str | None = None
    """A column that is true where the outcome is only a lower bound."""
    keep: Names = []
    """Further columns to copy to the decisions."""
    as_of: datetime.date | None = None
    """Under the scheme `time`, learn only from the rows that are earlier than this date."""


class Model(Section):
    stan: str | None = None
    """A Stan program."""
    inputs: dict[str, dict[str, Any]] = {}
    """For each variable of the program's data block, where it comes from."""
    predict: str | None = None
    """`file.py:function` that samples the predictive in NumPy."""
    generated: str | None = None
    """In place of `predict`, the generated quantity that holds the predictive."""
    python: str | None = None
    """In place of `stan`, `file.py:name` of an object with `fit` and `predict`."""
    draws: str | Names | None = None
    """In place of `stan`, a file or files of draws that were made elsewhere."""
    variable: str | None = None
    """The variable in `draws`."""
    draw_axis: int | None = None
    """For a bare array in `draws`, the axis of one row's draws."""
    reads: Names | None = None
    """Files that your code opens by itself. When one changes, the work is done again with it."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = {
            "stan": {"inputs", "predict", "generated", "reads"},
            "python": {"reads"},
            "draws": {"variable", "draw_axis", "reads"},
        }
        given = {name for name, value in self if value not in (None, {})}
        if len(chosen := given & kinds.keys()) != 1:
            raise ValueError("give exactly one of stan, python and draws")
        (kind,) = chosen
        if stray := given - chosen - kinds[kind]:
            raise ValueError(f"{', '.join(sorted(stray))} cannot be used with {kind}")
        return self


class Inference(Section):
    algorithm: Literal["meanfield", "fullrank", "pathfinder", "laplace", "nuts"] = "meanfield"
    """How Stan fits the program."""
    iterations: int | None = Field(default=None, ge=1)
    """The most iterations, or NUTS's warm-up. Null is Stan's default."""
    options: Annotated[dict[str, Any], BeforeValidator(lambda v: {} if v is None else v)] = {}
    """Passed to cmdstanpy."""
    timeout: float | None = Field(default=3600, gt=0)
    """Seconds after which a fit is ended, in Stan or in Python. Null never ends one."""


class Resampling(Section):
    scheme: SchemeName = "folds"
    """How the refits' rows are chosen. The bootstrap prior makes `bootstrap` the default."""
    count: int = Field(default=5, ge=2, le=100)
    """L, the number of refits."""
    column: str | None = None
    """The column of groups or of times."""
    gap: int = Field(default=0, ge=0)
    """Under `time`, the lead time: how many distinct times to skip after each refit's rows."""

    @model_validator(mode="after")
    def _has_its_column(self) -> Self:
        if (self.scheme in ("groups", "time")) != (self.column is not None):
            raise ValueError("the schemes groups and time need a column, and no other takes one")
        if self.gap and self.scheme != "time":
            raise ValueError("only the scheme time takes a gap")
        return self


class Features(Section):
    draws: int = Field(default=1000, ge=10, le=100_000)
    """S, the draws a row of a Stan model's main fit."""
    member_draws: int | None = Field(default=None, ge=10, le=100_000)
    """The draws a row of each refit. Null shares S among them, with more at far levels."""
    quantiles: int = Field(default=20, ge=2, le=MAX_QUANTILES)
    """B, the quantiles that summarise a row."""
    items: Names | None = None
    """Under `time`, the columns that name an item. Null takes the ids other than the time."""


class Loss(Section):
    name: Literal[*LOSSES]  # type: ignore[valid-type]
    """The kind of loss."""
    level: float | None = None
    """For `tilted`, the level, between 0 and 1."""
    under: Cost | None = None
    """For `imbalanced`, the cost per unit too low, or a column that holds it."""
    over: Cost | None = None
    """For `imbalanced`, the cost per unit too high, or a column that holds it."""
    asymmetry: float | None = None
    """For `linex`: if positive, too high a decision costs exponentially."""
    function: str | None = None
    """For `custom`, `file.py:function` of `(outcome, decision)`, in NumPy or torch."""

    @model_validator(mode="after")
    def _has_its_parameters(self) -> Self:
        needs = LOSS_PARAMETERS.get(self.name, [])
        given = [name for name, value in self if value is not None and name != "name"]
        if given != needs:
            raise ValueError(
                f"the {self.name} loss takes {' and '.join(needs) or 'no parameters'}, "
                f"but has {' and '.join(given) or 'none'}"
            )
        return self


class Decision(Section):
    bounds: tuple[float | None, float | None] = (None, None)
    """The lowest and the highest decision."""
    step: float | None = None
    """Decisions are whole multiples of this."""


class Prior(Section):
    kind: Literal["plug_in", "bootstrap"] = "plug_in"
    """Eq. 4, or for `method: paper`, Eq. 5 from the refits."""
    weight: float | None = Field(default=None, ge=0)
    """λ. The larger, the closer decisions stay to the model's. Null lets held-out rows decide."""


class Tls(Section):
    ca_file: str
    """The certificate authority's file."""
    cert: str
    """The client's certificate file."""
    key: str | None = None
    """The client's key file, if the certificate's does not hold it."""


class Adapt(Section):
    minimum: int = Field(default=1, ge=1)
    """The fewest workers."""
    maximum: int = Field(ge=1)
    """The most workers."""


class Cluster(Section):
    workers: int | None = Field(default=None, ge=1, le=1024)
    """The processes of the local cluster. Null is one a core."""
    address: str | None = None
    """A running Dask scheduler, to use in place of a local cluster."""
    tls: Tls | None = None
    """The files for a `tls://` address. Null takes them from Dask's own config."""
    kind: str | None = Field(default=None, alias="class")
    """A cluster class to start, such as `dask_jobqueue.SLURMCluster`."""
    options: dict[str, Any] = {}
    """Passed to that class."""
    adapt: Adapt | None = None
    """Lets that class's cluster grow and shrink with the load."""
    timeout: float = Field(default=60, gt=0)
    """Seconds to wait for the scheduler, or while there is no worker."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(each is not None for each in (self.workers, self.address, self.kind)) > 1:
            raise ValueError("give at most one of workers, address and class")
        if ((self.options or self.adapt) and not self.kind) or (self.tls and not self.address):
            raise ValueError("options and adapt need a class, and tls needs an address")
        return self


class Timetable(Section):
    cron: str
    """When to run."""


class TrainTimetable(Timetable):
    table: str | None = None
    """In place of `data.path`, a table whose name may hold `{date}`."""


class EvaluateTimetable(Timetable):
    outcomes: str
    """The file or folder of outcomes, whose name may hold `{date}`."""
    by: Names = []
    """Columns to report by, beside the date."""
    days: int = Field(default=28, ge=0, le=36_500)
    """How many days of earlier decisions to judge."""


class ScoreTimetable(Timetable):
    rows: str
    """The file or folder to score. `{date}` stands for the run's date, as 2027-01-31."""
    keep: Names = []
    """Further columns to copy to the decisions."""


class Schedule(Section):
    name: str | None = None
    """The deployments' name. Null is the name of the config's folder."""
    timezone: str = "UTC"
    """The time zone of the crons and of the runs' dates, such as `Europe/Helsinki`."""
    train: TrainTimetable | None = None
    """When to train."""
    score: ScoreTimetable | None = None
    """When to score, and what."""
    evaluate: EvaluateTimetable | None = None
    """When to judge past decisions, and by what."""

    @model_validator(mode="after")
    def _has_a_known_timezone(self) -> Self:
        if self.timezone != "UTC" and self.timezone not in available_timezones():
            raise ValueError(f"timezone must be like Europe/Helsinki, not {self.timezone!r}")
        return self


class JobConfig(Section):
    """What the config of every flow has."""

    seed: int = Field(default=0, ge=0)
    """Fixes every random choice."""
    device: Device = "auto"
    """Where to train. `auto` takes a worker that advertises a GPU, if there is one."""
    cluster: Cluster = Cluster()
    """Where tasks run."""
    schedule: Schedule = Schedule()
    """For `pdt serve`."""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """The config's folder, which its paths are relative to."""
        return self._folder

    @property
    def name(self) -> str:
        """What deployments and their runs are called, with no mark that Prefect refuses."""
        name = self.schedule.name or self._folder.resolve().name or "pdt"
        return re.sub(r"[/%&<>]", "-", name)

    def without_gpu(self) -> Self:
        """Return the settings of a job that does not train, which need not look for a GPU."""
        return self.model_copy(update={"device": "cpu"})


class Config(JobConfig):
    data: Data
    """The table."""
    model: Model
    """The model."""
    loss: Loss
    """What a wrong decision costs."""
    inference: Inference = Inference()
    """How the model is fitted. All but `timeout` is for Stan alone."""
    resampling: Resampling = Resampling()
    """The refits."""
    features: Features = Features()
    """How a predictive is summarised."""
    decision: Decision = Decision()
    """Which decisions are feasible."""
    method: Method = "committee"
    """The default committee, the paper's network, or its quantile-only decision maker."""
    prior: Prior = Prior()
    """How faithful decisions stay to the model."""

    @model_validator(mode="after")
    def _has_times_to_cut_by(self) -> Self:
        if self.data.as_of and self.resampling.scheme != "time":
            raise ValueError("data.as_of needs resampling: {scheme: time, column: ...}")
        return self
