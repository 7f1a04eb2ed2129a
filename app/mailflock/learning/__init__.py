"""Making models, and measuring them."""
