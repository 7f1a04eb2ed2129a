"""The front end that Postfix and Sendmail talk to."""
