"""What the site knows of senders, and of the mail that it has sent itself."""
