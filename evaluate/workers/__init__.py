"""Runs work outside this process: in a guarded subprocess, or on a Dask cluster."""
