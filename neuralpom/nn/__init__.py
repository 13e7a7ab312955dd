"""Fields, and the one trainer that fits them. Nothing here knows of parallax or textures."""
