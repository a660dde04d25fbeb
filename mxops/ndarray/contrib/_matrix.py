"""`nd.contrib`'s names for products and linear algebra."""
