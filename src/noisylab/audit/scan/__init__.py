"""Reading a user's photos once, and caching what is computed from them."""
