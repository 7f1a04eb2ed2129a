"""The console's routes. In a path, `named` is the id of a batch, mail or correction."""
