"""The change that each of an operator's acts makes. Nothing here commits one."""
