"""Runs the benchmarks, and prints each as a Markdown table. Nothing else should be running."""

import argparse
import json
from importlib import import_module
from pathlib import Path
from typing import Any

from dppt.dppt_addon.common.errors import InputError
from dppt.dppt_addon.jobs import devices

PAPER = {
    "gradients": "paper_gradients",
    "hybrid": "paper_gradients",
    "long_paths": "paper_gradients",
    "angles": "paper_recovery",
    "maps": "paper_recovery",
    "gloss": "paper_recovery",
    "shapes": "paper_recovery",
}
"""Each experiment's module, which can be imported only once a device is active."""
SPEED = dict.fromkeys(("steps", "first_run", "scaling", "leaks"), "speed") | {
    "real_job": "real_job"
}
GPU = dict.fromkeys(("physics", "same_numbers", "agreement"), "on_gpu") | {
    "long_paths": "paper_gradients",
    **SPEED,
}
GROUPS = {
    "headline": {"steps": "speed", "sooner": "headline"},
    "paper": PAPER,
    "speed": SPEED | {"features": "features"},
    "gpu": GPU,
    "shoot": {"shoot": "real_shoot"},
    "picture": {"picture": "showcase"},
}


def main() -> None:
    known = {name: module for group in GROUPS.values() for name, module in group.items()}
    parser = argparse.ArgumentParser("./run bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"Any of: {', '.join([*GROUPS, *known])}")
    parser.add_argument("--full", action="store_true", help="At sizes for a GPU")
    parser.add_argument("--out", type=Path, default=Path("dist"), help="For the pictures")
    parser.add_argument(
        "--job", type=Path, action="append", default=[], help="An exported job to use"
    )
    parser.add_argument("--one", help=argparse.SUPPRESS)
    parser.add_argument("--on-cpu", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.on_cpu:
        devices.activate("cpu")
        import_module("on_gpu").on_cpu(arguments.on_cpu)
        return
    names = [
        one
        for name in arguments.names or ("paper", "shoot", "speed")
        for one in GROUPS.get(name, [name])
    ]
    if unknown := set(names) - set(known):
        parser.error(f"There is no benchmark called {unknown.pop()}.")
    on_gpu = "gpu" in arguments.names
    try:
        print(f"Device: {devices.activate('gpu' if on_gpu else 'auto')}")
    except InputError as error:
        parser.error(str(error))
    import_module("speed").JOBS.extend(arguments.job)
    if arguments.one:
        print(import_module("paper_gradients").one_long_path(*json.loads(arguments.one)))
        return
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in names:
        experiment = getattr(import_module(known[name]), name)
        print(f"\n## {name}\n\n{experiment.__doc__}\n")
        for index, row in enumerate(experiment(arguments.full or on_gpu, arguments.out)):
            if not index:
                print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
            print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.4g}"


if __name__ == "__main__":
    main()
