"""The page of `eventbus ui`. Nothing else imports this package, the daemon least of all."""
