"""The experiments of the two papers, on our data. See docs/experiments.md."""
