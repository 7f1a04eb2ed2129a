"""The time that the milter adds to a mail, as an SMTP client of a real Postfix sees it."""
