"""When bars start and end: their length, trading sessions, and longer bars made of them."""
