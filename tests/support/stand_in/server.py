"""`python -m support.stand_in.server BASE FRONTEND...` prints an address for each frontend."""

import asyncio
import sys
import uuid
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from aiohttp import web

from ..toy_scene import segment_by_colour
from . import modules

SCRIPTS = Path(__file__).parents[3] / "js"
NODES = {
    "drag": "DragToSparseFlow",
    "camera": "CameraPathToPlucker",
    "unify": "GenerateUnifiedFlow",
    "preview": "PreviewFlow",
}
FIXED_ANSWERS = {
    "/users": {"storage": "server", "migrated": True},
    "/system_stats": {"system": {"os": "linux", "comfyui_version": "0.27.0"}, "devices": []},
    "/prompt": {"exec_info": {"queue_remaining": 0}},
    "/queue": {"queue_running": [], "queue_pending": []},
    "/jobs": {"jobs": [], "pagination": {"offset": 0, "limit": 1, "total": 0, "has_more": False}},
    **{route: {} for route in ("/features", "/i18n", "/global_subgraphs", "/node_replacements")},
    **{route: [] for route in ("/userdata", "/embeddings", "/experiment/models")},
}


class Host:
    def __init__(self, base):
        self.base = base
        self.settings, self.sockets = {}, set()
        self.pack_routes = modules.install(base)
        classes = [getattr(import_module(f"pack.nodes.{file}"), it) for file, it in NODES.items()]
        self.nodes = {node.define_schema().node_id: node for node in classes}
        import_module("pack.nodes.routes").register()
        analysis = import_module("pack.animateanything_core.perception.analysis")
        analysis.Analysis._segment = lambda self, points: segment_by_colour(self._square, points)

    def object_info(self):
        pictures = sorted(path.name for path in (self.base / "input").glob("*.png"))
        built_in = {
            "LoadImage": ([pictures, {"image_upload": True}], ["IMAGE", "MASK"]),
            "ImageInvert": (["IMAGE"], ["IMAGE"]),
        }
        info = {name: modules.node_info(node) for name, node in self.nodes.items()} | {
            name: {"name": name, "input": {"required": {"image": spec}}, "output": outputs}
            for name, (spec, outputs) in built_in.items()
        }
        common = {"python_module": "nodes", "category": "image", "description": ""}
        return {name: {**common, "display_name": name, **node} for name, node in info.items()}

    def run(self, prompt):
        """Each `executed` event's node and output. Nodes past the controls are left out."""

        def execute(node_id):
            kind = prompt[node_id]["class_type"]
            inputs = {
                name: execute(value[0])[value[1]] if isinstance(value, list) else value
                for name, value in prompt[node_id]["inputs"].items()
            }
            if kind == "LoadImage":
                return modules.LoadImage().load_image(self.base / "input" / inputs["image"])
            if kind == "ImageInvert":
                return (1 - inputs["image"],)
            modules.RUNNING.node_id = node_id
            result = self.nodes[kind].execute(**inputs)
            shown[node_id] = result.ui
            return result.values

        shown = {}
        modules.RUNNING.dynprompt = SimpleNamespace(get_node=prompt.get)
        for node_id, node in prompt.items():
            if node["class_type"] in ("AADragToSparseFlow", "AACameraPathToPlucker"):
                execute(node_id)
        return shown

    async def queue(self, request):
        body, prompt_id = await request.json(), str(uuid.uuid4())
        for node, output in self.run(body["prompt"]).items():
            event = {"node": node, "display_node": node, "output": output, "prompt_id": prompt_id}
            for socket in list(self.sockets):
                await socket.send_json({"type": "executed", "data": event})
        return web.json_response({"prompt_id": prompt_id, "number": 0, "node_errors": {}})

    async def connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.add(socket)
        status = {"status": FIXED_ANSWERS["/prompt"], "sid": "stand-in"}
        await socket.send_json({"type": "status", "data": status})
        async for _ in socket:
            pass
        self.sockets.discard(socket)
        return socket

    async def save_settings(self, request):
        name, value = request.match_info.get("name"), await request.json()
        self.settings.update({name: value} if name else value)
        return web.Response()

    async def upload(self, request):
        form = await request.post()
        path = self.base / "input" / form["subfolder"] / Path(form["image"].filename).name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(form["image"].file.read())
        return web.json_response({"name": path.name, "subfolder": form["subfolder"]})

    def application(self, frontend):
        def answer(make, respond=web.json_response):
            async def handler(request):
                return respond(make(request))

            return handler

        def view(request):
            name, temp, _ = request.query["filename"].partition(" [temp]")
            return self.base / ("temp" if temp else "input") / Path(name).name

        scripts = [path.relative_to(SCRIPTS).as_posix() for path in SCRIPTS.rglob("*.js")]
        fixed = FIXED_ANSWERS | {"/extensions": [f"/extensions/pack/{it}" for it in scripts]}
        api = [
            *(web.get(path, answer(lambda _, it=it: it)) for path, it in fixed.items()),
            web.get("/object_info", answer(lambda _: self.object_info())),
            web.get("/settings", answer(lambda _: self.settings)),
            web.get("/view", answer(view, web.FileResponse)),
            web.post("/settings", self.save_settings),
            web.post("/settings/{name}", self.save_settings),
            web.post("/upload/image", self.upload),
            web.post("/prompt", self.queue),
            *self.pack_routes,
        ]
        application = web.Application()
        application.add_routes(web.route(it.method, f"/api{it.path}", it.handler) for it in api)
        application.router.add_get("/ws", self.connect)
        application.router.add_get("/", answer(lambda _: frontend / "index.html", web.FileResponse))
        application.router.add_static("/extensions/pack", SCRIPTS)
        application.router.add_static("/", frontend)
        return application


async def main(base, *frontends):
    host, addresses = Host(base), []
    for frontend in frontends:
        runner = web.AppRunner(host.application(frontend))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        addresses.append(f"http://127.0.0.1:{runner.addresses[0][1]}")
    print(*addresses, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*map(Path, sys.argv[1:])))
