"""Class prevalences in a batch."""
