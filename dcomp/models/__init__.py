"""What is learnt from answers: the space, the evidence, and the methods."""
