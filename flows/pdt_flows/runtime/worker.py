"""What a local worker needs, imported once in the process from which all of them fork."""

import signal

from pdt_flows.runtime.tuning import uncollected

with uncollected():
    import distributed.nanny  # noqa: F401
    import prefect_dask.task_runners  # noqa: F401

    import pdt_flows.runtime.security  # noqa: F401
    import pdt_tasks.publishing
    import pdt_tasks.scoring  # noqa: F401

signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the flow, which then ends the workers
