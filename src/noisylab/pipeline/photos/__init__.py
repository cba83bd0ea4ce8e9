"""Planning the photo targets: their keys, their chunk jobs and the state of their files. Nothing here imports torch."""
