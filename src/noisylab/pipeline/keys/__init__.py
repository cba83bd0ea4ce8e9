"""The identity of code: what stands for it in a key, so that it can change without retraining anyone's runs."""
