"""Models on other servers. `discovery.open_server` picks the backend that suits an address."""
