"""Training a model on a user's photos, storing it, and predicting with it."""
