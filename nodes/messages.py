"""Puts the core's log records and InputErrors on the node that they are about.

js/host/notes.js shows them. ComfyUI's own progress text would not do: it is cut to a few lines,
and frontend 1.62 removes it when the run ends.
"""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import folder_paths
from comfy_api.latest import io
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ..animateanything_core.errors import InputError

EVENT = "animateanything.note"
UI_KEY = "aa_notes"

Listener = Callable[[str, str], None]  # Takes a level, "info" or "warning", and a text.

_listener: ContextVar[Listener] = ContextVar("listener")
# The running node's listener, for its worker threads, which do not inherit context variables.
_node_listeners: list[Listener] = []

# ComfyUI prints the module of any error but a built-in one before its message, and a pack's module
# name is its whole path, which fills the pop-up.
_ShownError = type("InputError", (InputError,), {"__module__": "builtins"})


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        listener = _listener.get(None)
        # The main thread serves requests, which belong to no node.
        if not listener and threading.current_thread() is not threading.main_thread():
            listener = next(reversed(_node_listeners), None)
        if listener:
            level = "info" if record.levelno < logging.WARNING else "warning"
            listener(level, shorten_paths(record.getMessage()))


def register() -> None:
    log = logging.getLogger("animateanything")
    log.setLevel(logging.INFO)  # Notes show even where ComfyUI's console is set to be quiet.
    log.addHandler(_Handler())


def shorten_paths(text: str) -> str:
    """Writes paths from ComfyUI's base folder, since frontend 1.62 redacts absolute ones."""
    folders = {
        folder_paths.base_path: "",
        **{folder_paths.get_directory_by_type(name): name for name in ("input", "output", "temp")},
    }
    for folder, name in folders.items():
        either = "|".join(re.escape(path) for path in (folder, os.path.realpath(folder)))
        text = re.sub(rf"(?<![\w./\\-])(?:{either})[/\\]", f"{name}/" if name else "", text)
    return text


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hands `listener` what the core logs in this thread, in place of any running node."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def messages_on(node_id: str) -> Iterator[list[str]]:
    """Shows on that node what is logged or raised inside, and yields the notes as "level: text".

    A node's `execute` needs no call of this. It is for code that another node runs later, such as
    a model patch inside KSampler.
    """
    send, notes = _sender(node_id), []

    def note(level: str, text: str) -> None:
        if (line := f"{level}: {text}") not in notes:
            notes.append(line)
            send(level, text)

    _node_listeners.append(note)
    try:
        with listening(note):
            yield notes
    except InputError as error:
        text = shorten_paths(str(error))
        send("error", text)
        raise _ShownError(text) from error
    finally:
        _node_listeners.remove(note)


def show_status(text: str) -> None:
    """Show a status on the running node, until the next status or the end of the run."""
    if running := get_executing_context():
        _sender(running.node_id)("status", text)


def with_messages(node: Any) -> type[io.ComfyNode]:
    """The node, with its notes and errors shown on it."""

    class WithMessages(node):
        @classmethod
        def define_schema(cls) -> io.Schema:
            schema = super().define_schema()
            schema.has_intermediate_output = True  # ComfyUI then resends a cached node's notes.
            return schema

        @classmethod
        def execute(cls, **inputs: Any) -> io.NodeOutput:
            with messages_on(get_executing_context().node_id) as notes:
                output = super().execute(**inputs)
            shown = output.ui.as_dict() if hasattr(output.ui, "as_dict") else output.ui
            output.ui = {**(shown or {}), UI_KEY: notes}
            return output

    WithMessages.__name__ = node.__name__
    return WithMessages


def _sender(node_id: str) -> Listener:
    """A listener that sends notes to the frontend, to be shown on `node_id`.

    A note's `author` is the running node. The note lasts until its author runs again.
    """
    server, running = PromptServer.instance, get_executing_context()

    def send(level: str, text: str) -> None:
        if running and server.client_id:
            # A node made by graph expansion reports on the node that it is displayed as.
            shown = get_progress_state().dynprompt.get_display_node_id
            note = {"node": shown(str(node_id)), "author": shown(running.node_id)}
            note |= {"prompt_id": running.prompt_id, "level": level, "text": text}
            server.send_sync(EVENT, note, server.client_id)

    return send
