"""What a local worker needs, imported once in the process from which all of them fork."""

import gc
import signal

gc.disable()  # these objects all stay, so collecting only wastes time

import distributed.nanny  # noqa: E402, F401
import prefect_dask.task_runners  # noqa: E402, F401

import pdt_tasks.publishing  # noqa: E402, F401

gc.freeze()
gc.enable()
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the flow, which then ends the workers
