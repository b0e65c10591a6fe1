"""Cheap stand-ins for a dear simulator, whose indices are known in closed form."""
