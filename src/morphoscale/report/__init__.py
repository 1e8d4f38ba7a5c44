"""Tables, figures and verdicts, made from stored results. Nothing here trains."""
