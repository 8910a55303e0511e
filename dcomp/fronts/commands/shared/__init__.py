"""What commands share: their base class, their sources and outputs, and their words."""
