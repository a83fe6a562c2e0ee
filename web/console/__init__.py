"""The operators' console: server-rendered pages, in Korean and English."""
