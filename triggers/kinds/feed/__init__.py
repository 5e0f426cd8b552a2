"""RSS, Atom, RDF and JSON Feed: fetch the document, read its entries, and tell which are new."""
