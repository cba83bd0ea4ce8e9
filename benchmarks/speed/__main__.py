"""Training speed on the CPU: the usual script, the floor, and noisylab. For a GPU there is benchmarks/gpu.py.

    python benchmarks/speed [--json speed.json]

It needs neither Snakemake nor DVC, stops starting new workloads when --minutes are used up, and rewrites the JSON file
after each.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from noisylab.pipeline.jobs.hardware import usable_cores
from noisylab.pipeline.jobs.process import prepare_process

METHODS = ("ce", "confidence_lm", "ccr", "m_dyr", "dividemix")
WITH_USUAL_SCRIPT = ("ce", "confidence_lm")
NETWORKS = {
    "CNN 8-16-32": ({"widths": [8, 16, 32], "downsample": "pool", "batch_size": 128}, 2_048, METHODS, 3),
    "CNN 32-64-128": ({"widths": [32, 64, 128], "downsample": "pool", "batch_size": 128}, 512, METHODS, 3),
    "resnet18": ({"network": "resnet18", "batch_size": 16}, 32, METHODS, 2),
    "resnet34": ({"network": "resnet34", "batch_size": 16}, 32, ("ce", "ccr"), 2),
}
WORKLOADS: list[dict[str, Any]] = [
    {"network": name, "method": method, "recipe": recipe, "samples": samples, "members": members}
    for name, (recipe, samples, methods, members) in NETWORKS.items()
    for method in methods
]
"""In the order of their importance. `samples` is the size of an epoch."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", type=Path, default=Path("speed.json"))
    parser.add_argument("--minutes", type=float, help="by default, no limit")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int, default=min(usable_cores(), 4))
    parser.add_argument("--compile", action="store_const", const=True, default="auto", help="compile the steps")
    parser.add_argument("--only", default="", help="workloads whose name has this part, such as 'resnet18 ce'")
    arguments, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        prepare_process(arguments.threads, Path(scratch))
        import torch

        from noisylab.training.device import describe
        from speed.ours import RealJob, loading_seconds
        from speed.timing import measure

        device, minutes = describe(torch.device("cpu")), arguments.minutes or math.inf
        report: dict[str, Any] = {"device": device, "torch": torch.__version__, "threads": arguments.threads}
        report |= {"workloads": [], "not_reached": []}
        print(device)
        if not arguments.only:
            report["loading"] = loading_seconds(Path(scratch) / "loading")
            print("50,000 images from shards: {ours:.2f} s, against {webdataset:.1f} s".format(**report["loading"]))
        for number, workload in enumerate(WORKLOADS):
            name = f"{workload['network']} {workload['method']}"
            if arguments.only not in name:
                continue
            if time.monotonic() - started > 60 * minutes:
                report["not_reached"].append(name)
                print(f"{name:28} not reached in {minutes} minutes")
            else:
                execution = {"device": "cpu", "threads": arguments.threads, "compile": arguments.compile}
                job = RealJob(Path(scratch) / str(number), workload, **execution)
                result = measure(job, arguments.repeats, (0, 1, 2) if workload["method"] in WITH_USUAL_SCRIPT else ())
                result["whole_job"] = job.whole_process()
                report["workloads"].append(result)
                usual = f"{result['times_usual']:.2f}x the usual script" if result["times_usual"] else ""
                print(
                    f"{name:28} {result['member_images_per_second']:7.0f} member-images/s  "
                    f"{result['share_of_floor']:4.0%} of the floor  {usual:22}  "
                    "whole job {seconds:.1f} s, of it {outside_epochs:.1f} s outside epochs".format(
                        **result["whole_job"]
                    ),
                    flush=True,
                )
            arguments.json.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])  # so that this folder is the package `speed`
    main()
