"""Serves the editor, help pages and examples from a pack folder with a name like "Pack (1)".

ComfyUI serves them under the folder's name, and aiohttp's static routes never match a name that
needs quoting in a URL.
"""

import re
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from server import PromptServer

PACK = Path(__file__).parent.parent
SERVED = {"extensions": "js", "workflow_templates": "example_workflows"}


def register() -> None:
    if quote(PACK.name) == PACK.name:
        return
    files = {
        (route, file.relative_to(PACK / folder).as_posix()): file
        for route, folder in SERVED.items()
        for file in (PACK / folder).rglob("*.*")
    }

    async def serve(request: web.Request) -> web.FileResponse:
        if file := files.get((request.match_info["route"], request.match_info["file"])):
            return web.FileResponse(file)
        raise web.HTTPNotFound

    pattern = f"/{{route:{'|'.join(SERVED)}}}/{{pack:{re.escape(PACK.name)}}}/{{file:.+}}"
    PromptServer.instance.routes.get(pattern)(serve)
