"""What runs a flow: the Prefect server, the Dask cluster and their processes."""
