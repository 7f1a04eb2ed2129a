"""Why a mail is in its batch, and what a batch is made from, in plain words."""
