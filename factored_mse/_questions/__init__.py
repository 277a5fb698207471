"""A function and a typed result for each question, written once over `Values`. No sentence is made here."""
