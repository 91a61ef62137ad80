"""A small git repository, and scripted workers for a team in it."""

import subprocess

import ctxkit
from samples import NO_VECTORS, write_files

FILES = {
    "app/prices.py": "".join(f"def price_{n}(count):\n    return count * {n}0 + {n}\n\n\n" for n in range(1, 6)),
    "app/report.py": "from app.prices import price_1\n\n\ndef report(count):\n    return str(price_1(count))\n",
    "README.md": "# App\n\nIt prices things.\n",
}


def git(root, *arguments):
    subprocess.run(["git", "-C", root, *arguments], check=True, capture_output=True)


def committed(root, files=FILES):
    write_files(root, files)
    for command in ["init"], ["add", "."], ["commit", "-m", "Start"]:
        git(root, *command)
    return root


def opened(root, review=None, **team):
    return ctxkit.open(root, config=NO_VECTORS | {"team": team, "review": review or {}}, background=False)


def done(**more):
    return {"status": "done", "summary": "Done.", **more}


def diligent(job):
    """Writes the artifact that a phase has by default."""
    (job.folder / f"{job.id}.md").write_text(f"The {job.id} artifact.\n")
    return done(summary=f"Summary of {job.id}.")


def replace_in(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def graph_file(folder, **phases):
    """Each phase is given as the lines of its table, apart from its task."""
    tables = (f'[phases.{name}]\ntask = "Do it."\n{lines}\n' for name, lines in phases.items())
    (folder / "graph.toml").write_text("".join(tables))
    return folder / "graph.toml"
