"""One call of the command: find out where things stand, work for a slice, and publish after every item."""

import os
import sys
import time
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from gpu_parts.agenda import Turn, agenda
from gpu_parts.ledger import Ledger, code_identity
from gpu_parts.needs import CANNOT_RUN, DONE, FAILED, MORE_LEFT
from gpu_parts.slices import Slice
from gpu_parts.summary import markdown, outcome, report
from gpu_parts.workers import Worker
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.hardware import VISIBLE, usable_cores, visible_gpus
from noisylab.utils.files import digest_value, write_file, write_json
from noisylab.utils.text import one_line

say = partial(print, flush=True)


def _names(turns: list[Turn]) -> list[str]:
    return list(dict.fromkeys(item.name for turn in turns for item in turn.items))


def _chosen(turns: list[Turn], only: list[str] | None) -> list[Turn]:
    wanted = set() if only else set(_names(turns))
    for words in only or []:
        if not (matches := {name for name in _names(turns) if set(words.split()) <= set(name.split())}):
            raise NoisylabError(
                f"--only: no item has the words '{words}'. Items are named like 'eager ce', 'compiled ce',"
                " 'speed ccr' and, given --cifar100, 'cell ccr pair-0.45 seed 0'."
            )
        wanted |= matches
    return [replace(turn, items=[item for item in turn.items if item.name in wanted]) for turn in turns]


def _work(arguments: Namespace, time_slice: Slice, stem: Path) -> int:
    device, figures = "cpu" if arguments.rehearse else "cuda", stem.with_suffix(".json")
    code, machine = code_identity(), time_slice.ask("machine.survey", device=device)
    methods = machine.pop("methods")
    identity = {"rehearsal": arguments.rehearse, **machine, **code}
    if figures.exists() and (earlier := Ledger.adopt(arguments.work, figures)).identity != identity:
        changed = ", ".join(key for key in identity if earlier.identity.get(key) != identity[key])
        say(f"The results in {figures} do not count, as this differs: {changed}. They are kept in {earlier.path}.")
    ledger = Ledger(arguments.work, identity)
    # The planner's keys say which runs are current, but not on which GPU they ran. This script's code is no matter.
    folder = arguments.work / "workspaces" / digest_value(identity | {"benchmark": None})[:12]
    if plans := bool(arguments.cifar100 or arguments.rehearse):
        data = arguments.cifar100 and str(arguments.cifar100)
        options = {"folder": str(folder), "cifar100": data, "device": device, "miniature": arguments.rehearse}
        ledger.cells = time_slice.ask("cells.plan", **options)["cells"]
    everything = _names(agenda(methods, ledger.cells, folder, device, usable_cores()))
    turns = _chosen(agenda(methods, ledger.cells if plans else [], folder, device, usable_cores()), arguments.only)
    names = _names(turns)

    def failed() -> list[str]:
        return [name for name in names if ledger.items.get(name, {}).get("status") == "failed"]

    def publish(name: str | None = None) -> None:
        write_json(figures, content := report(ledger, everything))
        write_file(stem.with_suffix(".md"), markdown(content))
        if name:
            say(f"{name}: {one_line(outcome(ledger.items[name]))}")

    for name in failed() if arguments.retry else []:
        del ledger.items[name]
    ledger.save()
    publish()
    say(f"{machine['device']}, torch {machine['torch']}. The results go to {figures} as they come.")
    time_slice.run(turns, ledger, publish)
    say(f"\n{markdown(report(ledger, everything))}")
    if left := [name for name in names if not ledger.is_finished(name)]:
        say(f"Left: {len(left)} of {len(names)} items. Failed so far: {len(failed())}. The same command carries on.")
        return MORE_LEFT
    say(f"Finished: {len(names)} items. Failed: {len(failed())}.")
    return FAILED if failed() else DONE


def run_slice(arguments: Namespace) -> int:
    stem = arguments.out / ("rehearsal" if arguments.rehearse else "gpu")
    new_worker = partial(Worker, stem.with_suffix(".log"), arguments.work / "cache")
    time_slice = Slice(time.monotonic() + 60 * arguments.minutes, new_worker)
    # One GPU for everything: of several, a job would take whichever is free.
    if cards := [""] if arguments.rehearse else visible_gpus("cuda"):
        os.environ[VISIBLE] = cards[0]
    try:
        if arguments.cifar100 and not arguments.cifar100.exists():
            raise NoisylabError(f"--cifar100: there is no {arguments.cifar100}")
        for folder in (arguments.out, arguments.work):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(arguments.work / "lock", blocking=False):
            return _work(arguments, time_slice, stem)
    except Timeout:
        print(f"gpu.py: another call of this command is working in {arguments.work}", file=sys.stderr)
    except (NoisylabError, OSError) as error:
        print(f"gpu.py: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("gpu.py: interrupted. What was finished is kept, and the same command carries on.", file=sys.stderr)
        return 130
    finally:
        time_slice.stop_workers()
    return CANNOT_RUN
