"""The file formats of the field: routes, results, and the rule sets that score them."""
