"""Networks: a small CNN, ResNets, pretrained backbones, and ensembles that share weights."""
