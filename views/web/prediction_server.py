"""A model over HTTP: predictions for JSON records, a schema, and a health check."""

import hmac
import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from ...graph.predict.records import RecordPredictor
from ...graph.predict.settings import OutputSettings, ServeSettings
from ...store.base.errors import InputError, did_you_mean
from ...store.base.wording import quoted
from ...store.schema.column import named
from .server import OWN_HOST

WARNINGS_HEADER = "Tabthink-Warnings"
_PARAMETERS = ("reasons", "interval", "threshold")
# Clients and proxies refuse a long header.
_HEADER_BYTES = 4000
# In full requests.
_BACKLOG = 10


def prediction_application(
    predictor: RecordPredictor, settings: ServeSettings, threshold: str | None
) -> web.Application:
    token, described = settings.secret, _schema(predictor, settings, threshold)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token is None and not _is_own_host(request, settings):
            return _refusal(HTTPStatus.FORBIDDEN, "Call this server as 127.0.0.1 or localhost.")
        if token is not None and request.path != "/health" and not _bears(request, token):
            reply = _refusal(HTTPStatus.UNAUTHORIZED, "Send 'Authorization: Bearer TOKEN'.")
            reply.headers["WWW-Authenticate"] = "Bearer"
            return reply
        try:
            return await handler(request)
        except InputError as error:
            where = {"record": error.line, "field": error.column}
            return _refusal(HTTPStatus.BAD_REQUEST, str(error), **where)
        except web.HTTPRequestEntityTooLarge as error:
            return _refusal(error.status, f"A request takes at most {settings.max_bytes:,} bytes.")
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
            return _refusal(error.status, "Use POST /predict, GET /schema or GET /health.")

    async def predict(request: web.Request) -> web.Response:
        output, records = _output(request.query, threshold), await _body(request)
        if isinstance(records, list) and len(records) > settings.max_records:
            text = f"A request takes at most {settings.max_records:,} records."
            return _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, text)
        if predictor.backlog >= _BACKLOG * max(settings.max_records, ServeSettings.max_records):
            reply = _refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Too many records are waiting.")
            reply.headers["Retry-After"] = "1"
            return reply
        predicted = await predictor.predict(records, output)
        reply, warnings = web.json_response(predicted.records), list(predicted.warnings)
        while len(json.dumps(warnings)) > _HEADER_BYTES:
            warnings.pop()
        if warnings:
            reply.headers[WARNINGS_HEADER] = json.dumps(warnings)
        return reply

    async def schema(_: web.Request) -> web.Response:
        return web.json_response(described)

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    application = web.Application(middlewares=[guard], client_max_size=settings.max_bytes)
    application.router.add_post("/predict", predict)
    application.router.add_get("/schema", schema)
    application.router.add_get("/health", health)
    return application


def _is_own_host(request: web.Request, settings: ServeSettings) -> bool:
    host = request.headers.get("Host", "")
    return bool(OWN_HOST.fullmatch(host)) or host.partition(":")[0] == settings.host


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    same = hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
    return same and scheme.lower() == "bearer"


def _refusal(status: int, text: str, **where: object) -> web.Response:
    return web.json_response({"error": text, **where}, status=status)


async def _body(request: web.Request) -> object:
    try:
        return json.loads(await request.read())
    except (ValueError, RecursionError, web.RequestPayloadError) as error:
        raise InputError(f"The request is not valid JSON ({error}).") from None


def _output(query: Mapping[str, Any], threshold: str | None) -> OutputSettings:
    for name in query.keys() - _PARAMETERS:
        hint = did_you_mean(name, _PARAMETERS) or f" There are {', '.join(_PARAMETERS)}."
        raise InputError(f"There is no parameter {quoted(name)}.{hint}")
    return OutputSettings(**{"threshold": threshold, **query})


def _schema(
    predictor: RecordPredictor, settings: ServeSettings, threshold: str | None
) -> dict[str, Any]:
    card, fields = predictor.model.card, []
    for name, (column, required) in predictor.fields.items():
        field = {"name": name, "type": column.kind if column else "key", "required": required}
        if column and column.kind == "category":
            field["categories"] = named(column.categories)
        if column and column.notation.unit:
            field["unit"] = column.notation.unit
        fields.append(field)
    return {
        "target": card.target.name,
        "task": card.target.task,
        "classes": list(card.target.classes),
        "threshold": card.threshold_in_use(threshold),
        "monotone": card.monotone,
        "fields": fields,
        "limits": {"records": settings.max_records, "bytes": settings.max_bytes},
        "model": card.identity,
        "exported": card.exported,
        "created": card.created,
        "versions": card.versions,
    }
