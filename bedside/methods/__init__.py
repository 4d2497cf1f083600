"""The prediction methods: a folder for each family, and the catalogue that lists them."""
