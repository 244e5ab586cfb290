"""The floor: Polars parses the columns of FILE that Primetime reads, and keeps nothing."""

import sys

import polars as pl

if __name__ == "__main__":
    file, *columns = sys.argv[1:]
    scan = pl.scan_ndjson(file) if ".jsonl" in file else pl.scan_csv(file)
    scan.select(columns).max().collect(engine="streaming")
