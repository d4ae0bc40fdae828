"""Our grammars inside other libraries. A module is named after the library, and the extra, that it needs."""
