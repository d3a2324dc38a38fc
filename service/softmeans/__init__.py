"""The service around the algorithms: tables in, jobs run, results out."""
