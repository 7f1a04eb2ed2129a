"""The sliding window of recent mails and their batches. Only here is a `Change` built."""
