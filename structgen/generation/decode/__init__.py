"""The loop that writes one answer under a grammar. It yields the tokens that it needs evaluated."""
