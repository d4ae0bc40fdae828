"""What each route is sent and what it sends back. Nothing here runs a model."""
