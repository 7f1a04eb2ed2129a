"""Users' reports, and what rules would make of the evidence. `reports.py` counts a report."""
