"""Speed and quality beside the rivals. Run `python -m benchmarks --help`."""
