"""Runs the commands of Postfix and Dovecot on this host."""
