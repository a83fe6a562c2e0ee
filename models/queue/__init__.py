"""Work queues: leases, heartbeats, failures and the pause."""
