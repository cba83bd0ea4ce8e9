"""What a noise's name means, in a sentence."""

from noisylab.noise.names import parse_noise

_LABEL_NOISES = {
    "symmetric": "{} of the training labels are moved to another class, chosen uniformly",
    "randmat": "{} of the training labels are moved to another class, by a random matrix",
    "pair": "{} of the training labels are moved to the next class",
    "classmap": "{} of the training labels of some classes are moved to a similar class",
    "instance": "about {} of the training labels are moved to a class that depends on the image",
}


def noise_meaning(name: str) -> str:
    noise, parts = parse_noise(name, None), []
    if noise.label_kind == "human":
        parts.append(f"the training labels are those that people gave in CIFAR-N's set '{noise.human_set}'")
    elif noise.label_kind:
        plugged = f"the plug-in noise {noise.label_kind} changes the training labels, at a rate of {{}}"
        parts.append(_LABEL_NOISES.get(noise.label_kind, plugged).format(f"{100 * noise.label_rate:g} %"))
    if noise.image_rate:
        change = "replaced by images of no class" if noise.open_set else "corrupted"
        parts.append(f"{100 * noise.image_rate:g} % of the training images are {change}")
    return ", and ".join(parts) or "no noise is added"
