"""Cut a pack into one document for each file."""

import re
from dataclasses import dataclass
from typing import Any

from ctxkit.integrations.extras import issue_warnings
from ctxkit.records import Pack

_FILE = re.compile(r'^<(file(?:-\d+)?) path="[^\n]*\n.*?^</\1>\n', re.MULTILINE | re.DOTALL)
"""Safe on any source, since the frame takes a tag that the content does not hold."""


@dataclass(frozen=True, slots=True)
class FileDocument:
    text: str
    """With its frame, so that a model sees the path and the line numbers, and they count against the budget."""
    metadata: dict[str, Any]


def documents_of(pack: Pack) -> list[FileDocument]:
    """The pack must be in the tagged format. Its warnings are also raised, since there may be no document."""
    issue_warnings(pack.warnings)
    documents = []
    for path, framed in zip(dict.fromkeys(span.path for span in pack.spans), _FILE.finditer(pack.text), strict=True):
        spans = [span for span in pack.spans if span.path == path]
        metadata = {
            "path": path,
            "start_line": spans[0].start_line,
            "end_line": spans[-1].end_line,
            "lines": [[span.start_line, span.end_line] for span in spans],
            "score": max(span.score for span in spans),
            "warnings": list(pack.warnings),
        }
        documents.append(FileDocument(framed[0], metadata))
    return documents
