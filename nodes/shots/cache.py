"""Takes a finished part's results out of ComfyUI's cache, which would keep every part's frames."""

import inspect
from collections.abc import Iterable

from comfy_execution.caching import BasicCache, HierarchicalCache
from execution import CacheSet


def forget(nodes: Iterable[str]) -> None:
    """Evict these nodes' results from ComfyUI's caches.

    This is safe: ComfyUI does the same when RAM runs short, so a node that still needs a result
    holds its own reference. Nodes are given no handle to the caches, so they are found on the call
    stack.
    """
    frames = (caller.frame.f_locals.values() for caller in inspect.stack(0)[1:])
    found = (value.all for values in frames for value in values if isinstance(value, CacheSet))
    for cache in next(found, ()):
        for node in nodes:
            owner = cache._get_cache_for(node) if isinstance(cache, HierarchicalCache) else cache
            if isinstance(owner, BasicCache):
                owner.cache.pop(owner.cache_key_set.get_data_key(node), None)
