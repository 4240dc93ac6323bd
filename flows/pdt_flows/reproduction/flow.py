"""The flow behind ``pdt reproduce``."""

from importlib import import_module
from pathlib import Path

from pdt.storage.location import Location
from pdt_flows.config_file import read_job_settings
from pdt_flows.policy import job_flow
from pdt_flows.reproduction.bench import Bench
from pdt_flows.reproduction.registry import find_experiment
from pdt_flows.runtime.pool import task_pool


@job_flow("pdt-reproduce", "Reproduce {name}")
def reproduce(
    name: str,
    out: Path,
    data: Path | None = None,
    quick: bool = False,
    overrides: list[str] | None = None,
) -> str:
    """Write each panel of an experiment to `out` as a plot and a table, and return the tables."""
    experiment = find_experiment(name)
    with task_pool(read_job_settings(None, overrides or ())) as pool:
        bench = Bench(pool, out.absolute(), data, quick)
        pool.check_workers(writable=bench.work.root)
        panels = import_module(f"{__package__}.{experiment.name}").reproduce(bench)
    for panel in panels:
        for file, content in panel.files().items():
            Location.of(out / file).write_bytes(content)
    return "\n\n".join(map(str, panels))
