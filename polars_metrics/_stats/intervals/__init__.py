"""The interval methods, one in each file. `methods.py` chooses among them."""
