"""The file layouts that `shop import` recognises. Each one is data: columns, and rules that derive cells."""
