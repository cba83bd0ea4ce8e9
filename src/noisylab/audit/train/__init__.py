"""Training a model on a user's photos: `noisylab train`."""
