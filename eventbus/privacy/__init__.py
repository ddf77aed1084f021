"""What is kept out of stored events (`redact`, `scrub`) and out of sent ones (`outbound`)."""
