"""A tool's image passes through where the provider takes it, and is refused where the provider would refuse it."""

import json

import pytest

import ctxkit

URL = "data:image/png;base64,AAAA"
IMAGES = {
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
    "openai": {"type": "image_url", "image_url": {"url": URL}},
    "openai-responses": {"type": "input_image", "image_url": URL},
}
FUNCTION = {"name": "look", "arguments": "{}"}
CALLS = {
    "anthropic": {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "look", "input": {}}]},
    "openai": {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION}]},
    "openai-responses": {"type": "function_call", "call_id": "c", **FUNCTION},
}


@pytest.mark.parametrize("style", CALLS)
@pytest.mark.parametrize("written_for", IMAGES)
def test_an_image_in_a_result_is_sent_or_refused(style, written_for):
    window, image = ctxkit.Window(30_000, style=style), IMAGES[written_for]
    window.add("Look.", CALLS[style])
    if style == written_for != "openai":
        window.add_result("c", [image])
        assert json.dumps(image) in json.dumps(window.build())
    else:
        with pytest.raises(ValueError, match=r"has no \w+ block|only text|another provider's format"):
            window.add_result("c", [image])
        window.add_result("c", "A cat.")
        assert "A cat." in json.dumps(window.build())
