"""Tables, pages and figures. Reads only the store and imports no torch."""
