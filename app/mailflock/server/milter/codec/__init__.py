"""The milter protocol, versions 2 to 6, without I/O."""
