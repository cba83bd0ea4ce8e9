"""A user's own photos: find wrong labels and bad images, train a robust model, and predict with it."""
