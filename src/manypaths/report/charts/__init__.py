"""Each chart is a function from a part of a document to a `Chart`."""
