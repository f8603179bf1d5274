"""One module per entry point: load, compute, log. Each has `run(spec) -> Result`."""
