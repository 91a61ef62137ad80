"""The built-in worker: the loop of `ctxkit ask`, with tools for artifacts and, for a writer, for editing files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctxkit.agent.ask import ask
from ctxkit.agent.chat import Chat
from ctxkit.agent.team.graph import artifact_name
from ctxkit.agent.team.jobs import Job, Run
from ctxkit.config.load import is_inside
from ctxkit.retrieve.scope import relative_path
from ctxkit.window.prompt import in_data_frame
from ctxkit_indexers.cancellation import check_cancelled
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import path_filter, skips
from ctxkit_indexers.system import real_path, write_whole

_RULES = "You are one worker in a team. Do the task with the tools, then give your reply in the form that it asks for."
_MOST_STEPS = 30


def ask_worker(run: Run, url: str, job: Job) -> str:
    if not job.model:
        raise UsageError(f'the role {job.role} has no model. Set models = {{ default = "NAME" }} under [team].')

    def read_artifact(path: str) -> str:
        """Read an earlier artifact, by the path that the task gives."""
        inside = path.removeprefix(f"{run.folder.path}/")
        # This keeps a judge from the other judges' files.
        if inside.partition("/")[0] not in (job.id, *run.folder.read().phases) or not inside.endswith(".md"):
            raise UsageError(f"{show(path)} is no artifact. Give a path that the task lists.")
        return in_data_frame("artifact", run.folder.text(inside))

    def write_artifact(name: str, text: str) -> str:
        """Write one of your artifacts, such as notes.md."""
        name = artifact_name(Path(name).name)
        write_whole(job.folder / name, text.encode(errors="replace"))
        return f"Wrote {name}."

    def edit(path: str, old: str, new: str) -> str:
        """Replace a text that occurs once in a file. With an empty old, create the file."""
        return _edit(run.repo.root, job, path, old, new)

    tools = [_tool(read_artifact), _tool(write_artifact), *([_tool(edit)] if job.writes else [])]
    limit, chat = run.settings.window, Chat(url, job.model, timeout=min(run.settings.max_seconds, 300), retries=0)
    warn = logging.getLogger("ctxkit").warning
    options: dict[str, Any] = {"max_steps": _MOST_STEPS, "budget": job.budget, "add_code": False}
    return ask(job.handoff.text, run.repo, chat, limit, limit // 8, warn, _RULES, tools, **options).text


def _tool(function: Callable[..., str]) -> tuple[dict[str, Any], Callable[..., str]]:
    """Every argument is text."""
    names = [name for name in function.__annotations__ if name != "return"]
    properties = {name: {"type": "string"} for name in names}
    schema = {"type": "object", "properties": properties, "required": names, "additionalProperties": False}
    definition = {"name": function.__name__, "description": function.__doc__ or "", "parameters": schema}
    return {"type": "function", "function": definition}, function


def _edit(root: Path, job: Job, given: str, old: str, new: str) -> str:
    if "\0" in given or not is_inside(root / relative_path(root, given), root):
        raise UsageError(f"{show(given)} is outside the repository.")
    file = real_path(root / relative_path(root, given))
    path = file.relative_to(root).as_posix()
    is_ours = not {".git", ".ctxkit"}.isdisjoint(path.lower().split("/"))
    if is_ours or skips.is_secret(path) or not path_filter(job.handoff.scope, ())(path):
        raise UsageError(f"{show(given)} is not yours to edit. Keep to the code in your scope.")
    data = file.read_bytes() if file.is_file() else b""
    before, after = (text.encode(errors="replace") for text in (old, new))
    if b"\r\n" in data:  # The model was shown the lines without their endings.
        before, after = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (before, after))
    if (count := data.count(before)) != 1:
        raise UsageError(f"old occurs {count} times in {path}. Quote a text that occurs once.")
    check_cancelled()
    write_whole(file, data.replace(before, after), mode=file.stat().st_mode & 0o777 if file.exists() else 0o666)
    return f"Edited {path}."
