"""Reads mail as people save it: in files, folders, mboxes, Maildirs and zips."""
