"""Labelled invoices of invented companies: what they say, how they are laid out, and their scans."""
