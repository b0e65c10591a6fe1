"""Reading, typing, cleaning, splitting and checking tables."""
