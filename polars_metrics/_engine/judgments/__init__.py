"""`judgments=`: a search whose relevances are in a frame of their own."""
