"""The interval methods. `methods.py` chooses among them."""
