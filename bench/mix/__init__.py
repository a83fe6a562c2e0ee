"""A seeded mix of tickets, the shop that they are about, and a scripted model that answers them."""
