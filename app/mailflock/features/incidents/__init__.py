"""What became of a batch's mail, and taking it back."""
