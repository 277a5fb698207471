"""Policies in the forms that users have them, behind one protocol; and the simulator that runs them."""
