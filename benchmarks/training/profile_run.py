"""Where the CPU time of one planned run goes, by operator.

    python benchmarks/training/profile_run.py state/specs/runs/fashion_sample/0.4y+0.3x/confidence_lm/seed0-*.json

Run it in the workspace, once the run's table is built. It trains the first epochs again, and stores nothing.
"""

import argparse
from pathlib import Path

from noisylab.pipeline.jobs.process import prepare_process
from noisylab.pipeline.store.specs import load_job
from noisylab.pipeline.store.workspace import Workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--skip", type=int, default=4, help="epochs before the one that is profiled")
    arguments, workspace = parser.parse_args(), Workspace.here()
    prepare_process(1, workspace.root / "state" / "cache")
    from torch.profiler import ProfilerActivity, profile

    from noisylab.pipeline.jobs.context import Context
    from noisylab.pipeline.jobs.training.train import prepare

    trainer, _ = prepare(Context(load_job(arguments.spec), workspace))
    for _ in range(arguments.skip):
        trainer.train_epoch()
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        trainer.train_epoch()
    times = {event.key: event.self_cpu_time_total for event in profiler.key_averages()}
    for name in sorted(times, key=lambda name: -times[name])[:12]:
        print(f"{times[name] / sum(times.values()):6.1%}  {name}")


if __name__ == "__main__":
    main()
