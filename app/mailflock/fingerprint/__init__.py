"""From a mail to the few hundred bytes by which it is compared."""
