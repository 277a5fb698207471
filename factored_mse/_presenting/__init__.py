"""A renderer for each result and medium: text, JSON, plots and pages. None reads what another has made."""
