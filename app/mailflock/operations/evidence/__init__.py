"""Users' reports, and what rules would make of the evidence."""
