"""Mail as people save it: files, folders, mboxes, Maildirs and zips."""
