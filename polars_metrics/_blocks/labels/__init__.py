"""Class labels and class scores: how they are read, counted and averaged."""
