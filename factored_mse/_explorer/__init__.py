"""The explorer's web server. It knows nothing of models: it guards requests, and runs them so that they can stop."""
