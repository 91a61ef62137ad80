"""Work out what an agent's files should become, so that it starts ctxkit's server and runs its hooks."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ctxkit.mcp.config_edits import entry_in, with_entry, without_setting
from ctxkit.mcp.config_files import Place, SetupChange, find_receipt, read
from ctxkit.mcp.hook_settings import commands_in, with_hooks, without_hooks
from ctxkit.mcp.targets import SERVER_NAME, Target
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.notices import warn

SKILL = Path(__file__).parent.parent / "agent" / "team" / "SKILL.md"


def plan(
    target: Target, *, undo: bool = False, hooks: bool | None = None, without: Collection[str] = ()
) -> list[SetupChange]:
    """One change for each file, the server's first. With `hooks` None, those that are installed are kept current."""
    server, place, layout = target.server_place, target.hooks_place, target.agent.hooks
    change = _server_change(target, undo)
    if not (place and layout):
        return [change]
    is_one_file = place.file == server.file
    before = change.before if is_one_file else read(place.file)
    if hooks is None and SERVER_NAME.encode() not in (before or b""):  # So a fault in it stops no one who has no hooks.
        return [change]
    try:
        installed = commands_in(before or b"", layout)
        if hooks is None and not undo:
            hooks, without = bool(installed), set(re.findall(r"--without[= ](\w+)", " ".join(installed)))
        current, original = (change.after, change.without_ctxkit) if is_one_file else (before, before)
        if installed and not is_one_file and (receipt := find_receipt(place, before or b"")):
            original = receipt.reverse(before or b"")
        elif installed and original is not None:
            original = without_hooks(original, layout)
        if hooks and not undo:
            entry = entry_in(change.after or b"", server.syntax, server.keys) or {}
            after: bytes | None = with_hooks(current or b"", layout, target.hook_command(entry, without), without)
        else:
            after = without_hooks(current or b"", layout) if is_one_file and not undo else original
    except (ValueError, RecursionError) as error:
        raise _left_alone(place, error) from error
    if is_one_file:
        return [replace(change, after=after, without_ctxkit=original)]
    return [change, SetupChange(place, before, after, original)]


def plan_skill(target: Target, wanted: bool | None) -> SetupChange | None:
    """With `wanted` None, a skill that is installed is kept current. One that the user has edited is theirs."""
    if not (place := target.skill_place):
        return None
    before, text = read(place.file), SKILL.read_bytes()
    if before is None:
        return SetupChange(place, None, text, None) if wanted else None
    if before.splitlines() == text.splitlines():  # git may have changed its line endings.
        return SetupChange(place, before, None if wanted is False else before, None)
    if find_receipt(place, before):
        return SetupChange(place, before, None if wanted is False else text, None)
    if wanted:
        raise CtxkitError(f"{place.file} was left alone: it has changes of your own. Move it away, and run this again.")
    if wanted is False:
        warn("config", f"{place.file} stays, since it has changes of your own.")
    return None


def _server_change(target: Target, undo: bool) -> SetupChange:
    place = target.server_place
    before = read(place.file)
    data = before or b""
    try:
        found = entry_in(data, place.syntax, place.keys)
        if found is None:
            without = before
        elif receipt := find_receipt(place, data):
            without = receipt.reverse(data)
        else:
            without = without_setting(data, place.syntax, place.keys)
        if undo:
            return SetupChange(place, before, without, without)
        if found and target.scope == "shared":
            for name in target.environment(found):
                data = without_setting(data, place.syntax, (*place.keys, target.agent.environment_key, name))
        return SetupChange(
            place, before, with_entry(data, place.syntax, place.keys, target.entry(found or {})), without
        )
    except (ValueError, RecursionError) as error:
        raise _left_alone(place, error) from error


def _left_alone(place: Place, error: Exception) -> CtxkitError:
    return CtxkitError(f"{place.file} was left alone: {error}. Correct it, and run this again.")
