"""`tabthink serve`: a model behind an HTTP port."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from ..graph.fit.model import FittedModel
from ..graph.predict.records import RecordPredictor
from ..graph.predict.settings import OutputSettings, ServeSettings
from ..views.web.prediction_server import prediction_application
from ..views.web.server import listening

_SECONDS_TO_FINISH = 10.0


@asynccontextmanager
async def serving_model(
    model: FittedModel, settings: ServeSettings, threshold: str | None = None
) -> AsyncIterator[str]:
    """Yield the address once the model is warm. Requests in flight are answered before it ends."""
    predictor = RecordPredictor(model)
    await predictor.warm_up(OutputSettings(threshold=threshold))
    application = prediction_application(predictor, settings, threshold)
    host, port = settings.host, settings.port
    async with listening(application, host, port, patience=_SECONDS_TO_FINISH) as address:
        yield address


async def serve_model(
    model: FittedModel,
    settings: ServeSettings,
    threshold: str | None,
    report: Callable[[str], None],
) -> None:
    async with serving_model(model, settings, threshold) as address:
        report(address)
        await asyncio.Event().wait()
