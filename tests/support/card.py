"""A pretend GPU: CPU tensors that say they are elsewhere, and refuse what a real device refuses.

Unlike meta and fake tensors they hold values, so code that branches on its data runs too.
"""

import types

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
MAY_MIX = ("copy_", "__set__", "_has_compatible_shallow_copy_type")


def on_card(tensor):
    return vars(tensor.untyped_storage()).get("on_card", False)


class Card(TorchFunctionMode):
    """Within it, `device` works. `calls` has the names of the functions that ran there."""

    def __init__(self, kind="cuda"):
        super().__init__()
        self.device, self.calls = torch.device(kind, 0), set()

    def install(self, monkeypatch, total=8e9, capability=(8, 6), reserved=lambda: 0):
        """Has `torch.cuda` describe this card."""
        answers = {
            "get_device_capability": lambda _: capability,
            "get_device_properties": lambda _: types.SimpleNamespace(total_memory=total),
            "memory_reserved": lambda _: reserved(),
            "mem_get_info": lambda _: (total - reserved(), total),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        monkeypatch.setattr(torch.backends.cuda, "can_use_flash_attention", lambda _: True)
        return self

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            name = getattr(function.__self__, "__name__", "")
            if name in ("device", "is_cpu", "is_cuda") and on_card(args[0]):
                return self.device if name == "device" else name == f"is_{self.device.type}"
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)

        tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
        there = self._agreed_place(name, args, tensors)
        named = [x for x in (*args, kwargs.get("device")) if isinstance(x, torch.device)]
        if named or name == "cpu":
            there = bool(named) and named[0].type == self.device.type
        if named and there:
            args = [CPU if isinstance(x, torch.device) else x for x in args]
            kwargs |= {"device": CPU} if "device" in kwargs else {}
        result = function(*args, **kwargs)
        if name in ("to", "cpu") and result is args[0] and there != on_card(result):
            result = result.clone()
        if there:
            self.calls.add(name)
            assert name != "numpy" and kwargs.get("generator") is None, f"{name} needs the CPU"
            for tensor in filter(torch.is_tensor, tree_leaves(result)):
                assert self.device.type != "mps" or tensor.dtype != torch.float64, name
                tensor.untyped_storage().on_card = True
        return result

    def _agreed_place(self, name, args, tensors):
        """Whether the result is on the card. Only scalars and indices may come from the CPU."""
        if name in MAY_MIX:
            return on_card(args[0])
        if name in ("__getitem__", "__setitem__"):
            indices = [x for x in tree_leaves(args[1]) if torch.is_tensor(x) and x.ndim]
            assert on_card(args[0]) or not any(map(on_card, indices)), "The index is on the card"
            if name == "__getitem__" or not indices:
                return on_card(args[0])
            tensors = [x for x in (args[0], args[2]) if torch.is_tensor(x)]
        places = {on_card(x) for x in tensors if x.ndim or on_card(x)}
        assert len(places) < 2, f"{name} mixes devices"
        return True in places
