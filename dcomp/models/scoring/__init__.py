"""The rank, central and outlier scores."""
