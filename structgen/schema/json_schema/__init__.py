"""JSON Schemas as targets: files, drafts, `$ref`, the reader that gives a shape, and the final check."""
