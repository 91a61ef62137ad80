"""A client for the chat completions of any OpenAI-compatible server."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict
from urllib.parse import urlsplit

import msgspec

from ctxkit.agent.retries import TRANSIENT_STATUSES, Backoff
from ctxkit_indexers.errors import CtxkitError, UsageError

if TYPE_CHECKING:
    import requests

KEY_VARIABLE = "CTXKIT_MODEL_KEY"  # Not OPENAI_API_KEY, which would then go to whichever server is named.

_CONNECT_SECONDS = 10
# Servers share no code for an overflow, only these turns of phrase.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (model|prompt) length|(prompt|input) is too long|too many \w* ?tokens",
    re.IGNORECASE,
)


class ChatError(CtxkitError):
    """The server could not be reached, refused, or answered in another protocol."""

    transient = False
    """Whether the same request may succeed later."""
    retry_after: str | None = None


class ContextOverflow(ChatError):
    """The prompt does not fit the model's window. A shorter one may."""


class ChatMessage(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class ChatReply:
    text: str
    cut_short: bool
    """Whether the model ran out of tokens before it had finished."""
    prompt_tokens: int | None
    """As the server counts them, if it says."""


@dataclass(frozen=True, slots=True)
class Chat:
    """One model on one server. The key is read from the environment for each request, and kept nowhere."""

    url: str
    """The base, such as `http://localhost:8080/v1`."""
    model: str
    timeout: float = 300
    retries: int = 3
    first_wait: float = 1

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        # Neither message repeats the URL, which may hold a secret.
        if not usable:
            raise UsageError("the model's URL must look like http://localhost:8080/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise UsageError(f"the model's URL cannot hold a password or a query. Put a key in {KEY_VARIABLE}.")

    def reply(
        self, messages: Sequence[ChatMessage], *, max_tokens: int, schema: Mapping[str, object] | None = None
    ) -> ChatReply:
        """The model's likeliest reply. With a JSON `schema`, the server is asked to keep to it."""
        form = {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}
        response = self.complete(messages=messages, max_tokens=max_tokens, **({} if schema is None else form))
        completion = msgspec.convert(response, _Completion)
        choice = completion.choices[0]
        prompt_tokens = completion.usage.prompt_tokens if completion.usage else None
        text = choice.message.content or choice.message.refusal or ""
        return ChatReply(text, choice.finish_reason == "length", prompt_tokens)

    def complete(self, **request: Any) -> dict[str, Any]:
        """The server's whole response to `messages`, `tools` and so on, checked to be a chat completion."""
        body = {"model": self.model, "temperature": 0, **request}
        backoff = Backoff(self.retries, self.first_wait)
        while (response := backoff.run(lambda: self._post(body))).status_code != 200:
            complaint = _complaint(response)
            # Reasoning models refuse these two settings by name.
            if response.status_code == 400 and "max_tokens" in body and "'max_tokens' is not supported" in complaint:
                body["max_completion_tokens"] = body.pop("max_tokens")
            elif response.status_code == 400 and "temperature" in body and "'temperature'" in complaint:
                del body["temperature"]
            else:
                raise self._refusal(response)
        try:
            completion: dict[str, Any] = msgspec.json.decode(response.content)
            msgspec.convert(completion, _Completion)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise ChatError(
                f"{self.url} did not answer with a chat completion, but: {_complaint(response)}. Check the URL."
            ) from None
        return completion

    def _post(self, body: dict[str, Any]) -> "requests.Response":
        """One try. A failure that is worth another is raised, and not returned."""
        import requests

        address = self.url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        timeouts = min(_CONNECT_SECONDS, self.timeout), self.timeout
        try:
            response = requests.post(address, json=body, auth=_sign, timeout=timeouts, allow_redirects=False)
        except requests.RequestException as error:
            failure = self._unreachable(error)
            failure.transient = not isinstance(error, requests.exceptions.SSLError)
            raise failure from None
        if response.status_code in TRANSIENT_STATUSES:
            raise self._refusal(response)
        return response

    def _unreachable(self, error: Exception) -> ChatError:
        import requests

        if isinstance(error, requests.ReadTimeout):
            return ChatError(f"{self.url} gave no answer within {self.timeout:g} seconds. Allow a longer time-out.")
        if isinstance(error, requests.exceptions.SSLError):
            return ChatError(f"no secure connection to {self.url}. Check for http://, or set REQUESTS_CA_BUNDLE.")
        return ChatError(f"cannot reach {self.url} ({type(error).__name__}). Check the URL, and that the server runs.")

    def _refusal(self, response: "requests.Response") -> ChatError:
        status, complaint = response.status_code, _complaint(response)
        if _overflowed(status, complaint):
            return ContextOverflow(f"the prompt does not fit the window of {self.model}: {complaint}.")
        if status in (401, 403):
            remedy = f"Check the key in {KEY_VARIABLE}."
        elif status in TRANSIENT_STATUSES:
            remedy = "Try again later."
        else:
            remedy = "Check the model's name, and the URL, which usually ends in /v1."
        error = ChatError(f"{self.url} answered {status}: {complaint}. {remedy}")
        error.transient, error.retry_after = status in TRANSIENT_STATUSES, response.headers.get("Retry-After")
        return error


class _Function(msgspec.Struct):
    name: str
    arguments: str


class _Call(msgspec.Struct):
    id: str
    function: _Function


class _Content(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(msgspec.Struct):
    message: _Content
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLE} holds a character that no key has. Copy the key again.")
    return key


def _sign(request: "requests.PreparedRequest") -> "requests.PreparedRequest":
    """Given as `auth`, since requests would replace a plain header with a password from .netrc."""
    if key := _key():
        request.headers["Authorization"] = f"Bearer {key}"
    return request


def _overflowed(status: int, complaint: str) -> bool:
    return status == 413 or (status in (400, 422, 500) and bool(_OVERFLOW.search(complaint)))


def _complaint(response: "requests.Response") -> str:
    """What the server said, as one short line without the key, which some servers repeat."""
    try:
        said = response.json()
    except ValueError:
        said = response.text
    for field in ("error", "message"):
        if isinstance(said, dict):
            said = said.get(field, said)
    text = str(said).replace(key, "[key]") if (key := _key()) else str(said)
    words = "".join(character if character.isprintable() else " " for character in text[:2000]).split()
    return " ".join(words)[:300].rstrip(".") or "nothing"
