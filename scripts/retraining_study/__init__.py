"""Making the regression set, and measuring what retraining from corrections achieves."""
