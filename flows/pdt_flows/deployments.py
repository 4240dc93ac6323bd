"""Register a job's deployments without taking another job's, and make up for missed dates."""

import datetime
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt_flows.scheduled import FLOWS


def deployed(name: str) -> dict[str, DeploymentResponse]:
    """Return, by job, the deployments that already have this name."""
    found = {}
    with get_client(sync_client=True) as client:
        for job, flow in FLOWS.items():
            with suppress(ObjectNotFound):
                found[job] = client.read_deployment_by_name(f"{flow.name}/{name}")
    return found


def check_is_ours(deployment: DeploymentResponse, parameters: Mapping[str, Any]) -> None:
    """Prefect would replace it in silence. A job that is stopped may move its config or output."""
    theirs = deployment.parameters
    same = [_place(theirs.get(key, "")) == _place(parameters[key]) for key in ("config", "out")]
    if not (all(same) or (any(same) and deployment.paused)):
        raise InputError(
            f"the name {deployment.name} is taken on this Prefect server, by the job of "
            f"{theirs.get('config')} that writes to {theirs.get('out')}; give this one another "
            "schedule.name, or if that job is gone, delete its deployments"
        )


def run_late(deployment: UUID, due: datetime.datetime) -> None:
    """Queue the run that was due then, unless one for that date is waiting already."""
    waiting = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(waiting)):
            start = (run.expected_start_time or due).astimezone(due.tzinfo)
            if str(run.parameters.get("date") or start.date()) == str(due.date()):
                return
        client.create_flow_run_from_deployment(deployment, state=Scheduled(scheduled_time=due))


def _place(text: str) -> str:
    place = Location.of(text)
    return os.path.realpath(place.path) if place.is_local else str(place)
