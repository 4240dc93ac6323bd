"""The config, the cluster, the flows and the command line."""
