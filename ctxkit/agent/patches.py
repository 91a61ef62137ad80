"""The difference between two JSON values, so that a state which grows by a little is saved by a little.

A patch is `{"set": value}`, `{"append": text}`, `{"keys": {key: patch}, "drop": [key]}` or
`{"items": {index: patch}, "keep": length, "append": [value]}`. Checkpoints store them.
"""

from typing import Any

Patch = dict[str, Any]


def patch_between(old: Any, new: Any) -> Patch | None:
    """None if they are the same. `old` is as `json.loads` gives it, and `new` is anything that `json.dumps` takes."""
    if isinstance(old, dict) and isinstance(new, dict):
        kept = [key for key in old if key in new]
        if kept == list(new)[: len(kept)]:  # Their order is part of the value.
            patches = ((key, patch_between(old[key], new[key]) if key in old else {"set": new[key]}) for key in new)
            keys, dropped = {key: patch for key, patch in patches if patch}, [key for key in old if key not in new]
            return {"keys": keys, "drop": dropped} if keys or dropped else None
    elif isinstance(old, list) and isinstance(new, list | tuple):
        items = {index: patch for index, patch in enumerate(map(patch_between, old, new)) if patch}
        unchanged = not items and len(old) == len(new)
        return None if unchanged else {"items": items, "keep": len(new), "append": new[len(old) :]}
    elif type(old) is type(new) and old == new:  # To Python alone, 1 and True are equal.
        return None
    elif isinstance(old, str) and isinstance(new, str) and new.startswith(old):
        return {"append": new[len(old) :]}
    return {"set": new}


def patched(value: Any, patch: Patch) -> Any:
    """Apply a patch that has been through JSON. Lists and dicts are changed in place."""
    if "set" in patch:
        return patch["set"]
    if "keys" in patch:
        for key in patch["drop"]:
            del value[key]
        for key, inner in patch["keys"].items():
            value[key] = patched(value.get(key), inner)
        return value
    if "items" in patch:
        del value[patch["keep"] :]
        for index, inner in patch["items"].items():
            value[int(index)] = patched(value[int(index)], inner)
    value += patch["append"]
    return value
