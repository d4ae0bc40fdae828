"""Each backend makes one attempt at a plan, and knows nothing of retries."""
