"""The commands of Postfix and Dovecot, on the host where mailflock's own command runs."""
