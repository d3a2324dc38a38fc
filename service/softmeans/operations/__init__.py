"""What the API and the command line both ask for. Knows no HTTP and no storage."""
