"""ComfyUI's entry point."""

from typing import Any

WEB_DIRECTORY = "js"


async def comfy_entrypoint() -> Any:
    # Imported here because pytest also imports this file, outside ComfyUI and as no package.
    from .nodes.extension import AnimateAnything

    return AnimateAnything()
