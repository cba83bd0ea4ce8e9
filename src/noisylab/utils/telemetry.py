"""Keeping the dependencies' telemetry off. Importing noisylab does it, for this process and all that it starts.

Snakemake, TensorBoard, timm and PyTorch send nothing, so they have no switch here.
"""

import os
import sys

ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",  # ONNX Runtime
    "HF_HUB_DISABLE_TELEMETRY": "1",  # Hugging Face's hub, and the Xet client that downloads for it
    "DVC_NO_ANALYTICS": "1",
}
DVC_CONFIG = {"core": {"analytics": "false", "check_update": "false"}, "studio": {"offline": "true"}}
"""For a workspace's .dvc/config, since users start `dvc` themselves."""


def turn_off_telemetry() -> None:
    os.environ.update(ENVIRONMENT)
    # These two read the environment as they are imported, which a user's program may have done already.
    if constants := sys.modules.get("huggingface_hub.constants"):
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
