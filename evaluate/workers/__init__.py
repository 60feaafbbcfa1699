"""Where work runs: in threads, in processes of its own, or on a Dask cluster."""
