"""What new mail writes to the window, alone or in a group."""
