"""Use cases: what the API and the command line ask for. Knows no HTTP."""
