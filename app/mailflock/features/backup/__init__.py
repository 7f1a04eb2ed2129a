"""Exports, imports, and the upgrade of what an earlier release stored."""
