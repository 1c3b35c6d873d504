"""An epoll loop, connections, and a pool of threads.

It knows nothing of sites, pages or SQL. Read `loop`, `connection` and `pool`, in that order.
"""
