"""From a mail's batch to what is done with the mail: verdicts, rules, exemptions and alerts."""
