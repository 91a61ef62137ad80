"""Print how well requests find their skills with each embedder at each threshold, and by words alone."""

import argparse
import functools
import json
import tempfile
from pathlib import Path

import ctxkit
from ctxkit_indexers.models.embedders import load_embedder

LABELS = json.loads((Path(__file__).parents[2] / "datasets/skills/matching.json").read_text(encoding="utf-8"))


def row(label: str, guidance: ctxkit.Guidance) -> str:
    @functools.cache
    def loaded(request: str) -> set[str]:
        return {name for name, _ in guidance.matching(request)}

    wanted = [(request, name) for name, skill in LABELS["skills"].items() for request in skill["requests"]]
    found = sum(name in loaded(request) for request, name in wanted)
    wrong = sum(len(loaded(request) - {name}) for request, name in wanted)
    stray = sum(len(loaded(request)) for request in LABELS["unrelated"])
    f1 = 2 * found / (found + wrong + stray + len(wanted))
    return f"| {label} | {found} of {len(wanted)} | {wrong + stray} | {f1:.2f} |"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as root:
        for name, skill in LABELS["skills"].items():
            (folder := Path(root, "skills", name)).mkdir(parents=True)
            front = f"---\nname: {name}\ndescription: {json.dumps(skill['description'])}\n---\n"
            (folder / "SKILL.md").write_text(front, encoding="utf-8")
        print("| Embedder and threshold | Needed skills loaded | Wrong loads | F1 |\n|---|---|---|---|")
        for backend in ("onnx", "static"):
            for threshold in (0.2, 0.25, 0.3, 0.35, 0.4):
                guidance = ctxkit.Guidance(root, embedder=load_embedder(backend), threshold=threshold)
                print(row(f"{backend} {threshold}", guidance))
        print(row("words alone", ctxkit.Guidance(root, config={"embeddings": {"backend": "none"}})))


if __name__ == "__main__":
    main()
