"""The figures. A new one gets a module here, and a name in `targets`."""
