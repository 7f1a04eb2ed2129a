"""Reads attached files. Those with a format of their own are opened in a sandbox, where they harm nothing."""
