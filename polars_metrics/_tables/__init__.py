"""Tables about whole frames, made from metrics and their uncertainty."""
