"""What all our flows share."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.utilities.collections import visit_collection

from pdt.storage.access_keys import without_keys

P = ParamSpec("P")
R = TypeVar("R")


def job_flow(
    name: str, run_name: str | Callable[[], str]
) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Make a flow of which Prefect stores neither the result nor the secrets in its arguments."""
    return lambda function: _Flow(function, name, flow_run_name=run_name, persist_result=False)


class _Flow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        def hide(value: Any) -> Any:
            return without_keys(value) if isinstance(value, str) else value

        stored = super().serialize_parameters(parameters)
        return dict(visit_collection(stored, hide, return_data=True))
