"""The methods: the contract, the registry, and one module for each method. Nothing here knows a file."""
