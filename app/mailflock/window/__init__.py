"""The sliding window of recent mails and their batches.

`Stream` holds all the logic. The stores only keep what it tells them to, behind `Window`.
"""
