"""The account's settings, the market, and the engines that fill orders."""
