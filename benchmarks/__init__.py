"""Benchmarks: `scripts/dev bench [NAME...]`. Each module has `run() -> list[Row]`."""
