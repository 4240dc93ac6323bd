"""A task for each step of training."""

from collections.abc import Callable
from typing import Any

from pdt.pipeline import steps
from pdt_tasks.policy import step


def _for_fit(verb: str) -> Callable[..., str]:
    return lambda parameters: f"{verb} the {steps.fit_name(parameters['index'])}"


stage_job = step("Read and check the table", retries=0)(steps.stage_job)
prepare_model = step("Prepare the model")(steps.prepare_model)
draw_resample = step("Resample", _for_fit("Draw the rows of"))(steps.draw_resample)
fit_model = step("Fit", _for_fit("Run"), retries=1)(steps.fit_model)
predict_rows = step("Predict and reduce", _for_fit("Predict with"))(steps.predict_rows)
train_correctors = step("Train the correctors", retries=1)(steps.train_correctors)

TASKS: dict[Callable[..., Any], Any] = {
    steps.prepare_model: prepare_model,
    steps.draw_resample: draw_resample,
    steps.fit_model: fit_model,
    steps.predict_rows: predict_rows,
}
