"""The accounts that send mail: how much each sends, and verdicts on them."""
