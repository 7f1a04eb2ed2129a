"""The work on a mail host, which `mailflock agent` and the commands `release` and `recall` share."""
