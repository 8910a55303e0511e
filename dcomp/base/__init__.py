"""What any program on Dask needs: tasks, clusters, kernels, files and statistics."""
