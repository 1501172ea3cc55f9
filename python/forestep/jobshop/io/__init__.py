"""Reading and writing shops and plans."""
