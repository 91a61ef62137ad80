"""What each group of signals is worth: the shipped weights, with that group's set to 0 and nothing refitted.

Rates are estimated from the ranking, as in `ctxkit eval train`.
"""

import argparse
import contextlib
from pathlib import Path

from msgspec.structs import replace

from ctxkit.rank.signals import GROUPS
from ctxkit.rank.weights import load_weights
from ctxkit_evals.providers.product import Lease
from ctxkit_evals.studies.training import BUDGETS, collect, tokens_to_all_facts
from ctxkit_evals.tasks import load_tasks


def names_by_group() -> dict[str, set[str]]:
    with contextlib.closing(Lease(None)) as lease:
        lease.move_to(Path(__file__).parents[2] / "datasets" / "shop")
        lease.repo.index()
        candidates = lease.candidates("cart")
        return {group: set(signals(candidates)) for group, signals in GROUPS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="task files")
    tasks = [task for path in parser.parse_args().files for task in load_tasks(path)]
    examples = [each for each in collect(tasks, None, lambda *_: None) if not each.is_first_line]
    shipped = load_weights("")
    print(f"| Without | {' | '.join(f'{budget:,}' for budget in BUDGETS)} |")
    for group, names in {"nothing": set(), **names_by_group()}.items():
        zeros = dict.fromkeys(names, 0.0)
        model = replace(shipped, weights=shipped.weights | zeros, for_questions=shipped.for_questions | zeros)
        spent = [tokens_to_all_facts(example, model) for example in examples]
        print(
            f"| {group} | {' | '.join(f'{sum(n <= budget for n in spent) / len(spent):.0%}' for budget in BUDGETS)} |"
        )


if __name__ == "__main__":
    main()
