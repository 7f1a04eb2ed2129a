"""The papers' optimisation problems, and what they need."""
