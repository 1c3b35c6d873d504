"""What to fetch next, and what became of everything so far. It knows no sockets and no markup."""
