"""Each handler takes JSON, and works in a thread so that ComfyUI's event loop is never held up."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from functools import wraps
from typing import Any

from aiohttp import web

from ...animateanything_core.errors import InputError
from ...animateanything_core.live.pictures import to_jpeg
from ...animateanything_core.live.preview import Previewer
from ...animateanything_core.live.shapes import arrow_shapes, camera_diagram
from ...animateanything_core.live.worker import Worker
from ...animateanything_core.motion.camera import CameraPath
from ...animateanything_core.motion.document import parse_document
from ..analyser import ANALYSER
from ..editor_images import LONG_SIDE
from ..messages import listening, shorten_paths
from . import requests
from .requests import field

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_PREVIEWER = Previewer(ANALYSER)
_WORKER = Worker()


def _refusal(error: InputError) -> web.Response:
    return web.json_response({"error": shorten_paths(str(error))}, status=422)


def _threaded(answer: Callable[[Any], web.Response]) -> Handler:
    @wraps(answer)
    async def handler(request: web.Request) -> web.Response:
        try:
            # Keeps this request's log off any running node.
            with listening(lambda level, text: None):
                return await asyncio.to_thread(answer, await requests.read_body(request))
        except InputError as error:
            return _refusal(error)

    return handler


@_threaded
def check(body: Any) -> web.Response:
    parse_document(field(body, "motion", str))
    return web.json_response({})


@_threaded
def curves(body: Any) -> web.Response:
    arrows = parse_document(field(body, "motion", str)).arrows
    return web.json_response({"arrows": arrow_shapes(arrows, requests.read_size(body))})


@_threaded
def camera(body: Any) -> web.Response:
    path = requests.read_camera(body) or CameraPath()
    return web.json_response(camera_diagram(path, requests.read_size(body)))


@_threaded
def picture(body: Any) -> web.Response:
    pixels = requests.read_picture(body).within(LONG_SIDE)
    return web.Response(body=to_jpeg(pixels, quality=92), content_type="image/jpeg")


@_threaded
def stamps(body: Any) -> web.Response:
    return web.json_response({"stamps": requests.read_stamps(body)})


@_threaded
def region(body: Any) -> web.Response:
    source = requests.read_picture(field(body, "picture", dict))
    drawing = requests.read_controls(body)[0].drawing
    return web.json_response({"outline": _PREVIEWER.outline(source, drawing) if drawing else []})


@_threaded
def joints(body: Any) -> web.Response:
    source = requests.read_picture(field(body, "picture", dict))
    return web.json_response({"joints": _PREVIEWER.joints(source, requests.read_point(body))})


async def preview(request: web.Request) -> web.StreamResponse:
    """One line of JSON for each message, sent as soon as it is made."""
    try:
        body = await requests.read_body(request)
        editor = field(body, "editor", str)
    except InputError as error:
        return _refusal(error)
    # The second header keeps a proxy from holding frames back until the last one.
    headers = {"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    work = _with_warnings(_messages(body))
    messages = _WORKER.run(editor, work, lambda: request.transport is not None)
    with suppress(ConnectionError):  # The editor has dropped the request.
        await response.prepare(request)
        async with aclosing(messages):
            async for message in messages:
                await response.write(json.dumps(message).encode() + b"\n")
    return response


def _with_warnings(messages: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The messages, each preceded by a note for any warning logged while it was made."""
    logged: list[tuple[str, str]] = []
    while True:
        with listening(lambda level, text: logged.append((level, text))):
            message = next(messages, None)
        yield from ({"note": text} for level, text in logged if level == "warning")
        logged.clear()
        if message is None:
            return
        yield message


def _messages(body: Any) -> Iterator[dict[str, Any]]:
    try:
        source = requests.read_picture(field(body, "picture", dict))
        controls, notes = requests.read_controls(body)
        yield from ({"note": note} for note in notes)
        large, regions_only = (field(body, name, bool, False) for name in ("large", "regions_only"))
        output = requests.read_output(body)
        yield from _PREVIEWER.messages(source, controls, large, output, regions_only)
    except InputError as error:
        yield {"error": shorten_paths(str(error))}
    except Exception as error:  # The status has been sent, so a message is the only way to tell.
        logging.exception("The AnimateAnything preview failed.")
        yield {"error": f"The preview failed ({type(error).__name__}). See ComfyUI's log."}


HANDLERS = (check, curves, camera, picture, stamps, region, joints, preview)
