"""What the collected answers can support: whether they hold a signal, and what more of them would bring."""
