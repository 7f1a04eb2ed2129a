"""What is kept beside the window, and mostly outlasts it. A module for each kind."""
