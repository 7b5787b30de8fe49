"""What the model packages share."""
