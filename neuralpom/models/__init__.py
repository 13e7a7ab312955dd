"""One module for each kind of model, and the file that stores any of them."""
