"""Where jobs run: this process, a local pool or a Dask cluster."""
