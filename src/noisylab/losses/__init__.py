"""The methods' losses as plain modules, for a training loop of your own. docs/own-loop.md describes them.

In the shapes below, B is the batch size, C is the number of classes, M is the number of networks, and N is the number
of training samples. Create a loss with the number of classes and any of its settings. Then call it with (B, C) logits
and (B,) labels, and it returns a scalar tensor.

Example:
    criterion = losses.GCE(10, q=0.7)
    criterion(network(images), labels).backward()
"""

from noisylab.losses.matrices import CCR, Forward, VolMinNet
from noisylab.losses.robust import DMI, ELR, GCE, SL, PeerLoss
from noisylab.losses.selection import ConfidenceFilter, CoTeaching, JoCoR

__all__ = [
    "CCR",
    "DMI",
    "ELR",
    "GCE",
    "SL",
    "CoTeaching",
    "ConfidenceFilter",
    "Forward",
    "JoCoR",
    "PeerLoss",
    "VolMinNet",
]
