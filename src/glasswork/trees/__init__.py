"""The flat forest."""
