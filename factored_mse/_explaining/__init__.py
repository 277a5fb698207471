"""What is proved about an action, as numbers. The presenting layer puts it into words."""
