"""The editor's routes, all under /animateanything/."""


def register() -> None:
    # Imported here because the handlers call the nodes, and the nodes import `backdrop`.
    from server import PromptServer

    from .handlers import HANDLERS

    for handler in HANDLERS:
        PromptServer.instance.routes.post(f"/animateanything/{handler.__name__}")(handler)
