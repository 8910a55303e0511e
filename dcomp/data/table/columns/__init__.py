"""Which column of a file or a frame holds what. `resolver.resolve` decides it for both."""
