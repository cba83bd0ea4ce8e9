"""Which photos are kept after an audit and its decisions: `noisylab clean`."""
