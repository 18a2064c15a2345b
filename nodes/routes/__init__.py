"""The editor's routes, all under /animateanything/."""

from server import PromptServer

from .handlers import HANDLERS


def register() -> None:
    for handler in HANDLERS:
        PromptServer.instance.routes.post(f"/animateanything/{handler.__name__}")(handler)
